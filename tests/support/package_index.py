"""A private index on loopback with one package, `greeter`, which pip and npm can install if they have its token."""

import base64
import io
import json
import tarfile
import zipfile
from functools import partial

from tests.support.web import Website

TOKEN = "index-5f1c9e2b7a44d08b"
_WHEEL = "greeter-1.0-py3-none-any.whl"


class PackageIndex(Website):
    """Serves pip at `/simple`, and npm at its root."""

    def __init__(self):
        super().__init__()
        self.host = f"127.0.0.1:{self.port}"
        version = {"name": "greeter", "version": "1.0.0", "dist": {"tarball": f"http://{self.host}/greeter.tgz"}}
        listing = {"name": "greeter", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
        pages = {
            "/simple/greeter/": ("text/html", f'<a href="/{_WHEEL}">{_WHEEL}</a>'.encode()),
            f"/{_WHEEL}": ("application/zip", _make_wheel()),
            "/greeter": ("application/json", json.dumps(listing).encode()),
            "/greeter.tgz": ("application/gzip", _make_tarball()),
        }
        self.pages = {path: partial(_serve, *page) for path, page in pages.items()}

    @property
    def npm_install(self):
        """A command that takes the token from $INDEX_TOKEN, as `pip_options` do."""
        return (
            f'npm install --no-audit --registry http://{self.host} "--//{self.host}/:_authToken=$INDEX_TOKEN" greeter'
        )

    @property
    def pip_options(self):
        return f'--isolated --quiet --retries 0 --index-url "http://ci:$INDEX_TOKEN@{self.host}/simple" greeter'


def _serve(kind, body, handler):
    accepted = (f"Bearer {TOKEN}", "Basic " + base64.b64encode(f"ci:{TOKEN}".encode()).decode())
    if handler.headers["Authorization"] in accepted:
        handler.reply(200, {"Content-Type": kind}, body)
    else:
        handler.reply(401, {}, b"")


def _make_wheel():
    about = "greeter-1.0.dist-info"
    with zipfile.ZipFile(wheel := io.BytesIO(), "w") as archive:
        archive.writestr("greeter.py", "def main(): print('hello from pip')")
        archive.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: greeter\nVersion: 1.0\n")
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{about}/entry_points.txt", "[console_scripts]\ngreet = greeter:main\n")
        archive.writestr(f"{about}/RECORD", "")
    return wheel.getvalue()


def _make_tarball():
    files = {
        "package.json": json.dumps({"name": "greeter", "version": "1.0.0"}),
        "index.js": "console.log('hello from npm')",
    }
    with tarfile.open(fileobj=(tarball := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return tarball.getvalue()
