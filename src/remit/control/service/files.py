"""A service's file. Its last line says whose it is, and shows whether anyone has changed it."""

import hashlib
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from remit.control.service.manager import Manager
from remit.home import Home
from remit.model.errors import BadInput, Refused
from remit.model.limits import MIB

_CARRIED = ("LANG", "TZ", "REMIT_SANDBOX", "SSL_CERT_FILE", "SSL_CERT_DIR", "PYTHONUSERBASE")
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH")
_STAMP = re.compile(r"^.*Written by `remit service install` for (\S+) \((\w+)\).*\n?", re.MULTILINE)


class Written(NamedTuple):
    path: Path
    home: Path
    text: str
    is_edited: bool


def service_name(written: str | None) -> str:
    name = (written or "").strip().lower()
    if written is not None and not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name):
        raise BadInput(f"{written[:80]!r} cannot be a service's name. Use up to 40 letters, digits, - and _.")
    return f"remit-{name}" if name else "remit"


def text_for(manager: Manager, name: str, home: Home) -> str:
    # Not the Python that a link leads to, which would not know its virtual environment.
    command = (sys.executable, "-P", "-m", "remit", "serve", "--no-link")
    variables = {"REMIT_HOME": str(home.root), **_carried()}
    for value in (sys.executable, *variables.values()):
        if re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", value):
            raise BadInput(f"A service's file cannot hold {value[:200]!a}, which is not one line of text. Rename it.")
    text = manager.text(name, home, command, variables)
    place = quote(str(home.root)).replace("--", "%2D%2D")  # which would end a comment in XML
    return text + manager.comment.format(f"Written by `remit service install` for {place} ({_digest(text)})") + "\n"


def left_behind() -> list[str]:
    """The variables that bear on Remit here, and are kept out of the file because they may hold a password."""
    proxies = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
    addresses = ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "OLLAMA_BASE_URL")
    return sorted(name for name, value in os.environ.items() if value and name.upper() in (*proxies, *addresses))


def read(path: Path) -> Written | None:
    """None unless Remit wrote it."""
    try:
        if path.is_symlink() or not path.is_file() or path.stat().st_size > MIB:
            return None
        text = path.read_bytes().decode(errors="replace")
    except OSError:
        return None
    if not (stamp := _STAMP.search(text)):
        return None
    return Written(path, Path(unquote(stamp[1])), text, stamp[2] != _digest(_STAMP.sub("", text)))


def of_home(manager: Manager, home: Home) -> Written | None:
    found = map(read, sorted(manager.folder().glob(f"remit*{manager.suffix}")))
    return next((each for each in found if each and each.home == home.root), None)


def write(path: Path, text: str) -> None:
    """Whole, or not at all."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".remit-") as folder:
            (draft := Path(folder, "draft")).write_bytes(text.encode())
            draft.chmod(0o644)
            draft.replace(path)
    except OSError as error:
        raise Refused(f"{path} cannot be written: {error.strerror}.", code="service-file") from error


def remove(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise Refused(f"{path} cannot be removed: {error.strerror}.", code="service-file") from error


def _carried() -> dict[str, str]:
    """By name, so that no key can come along. A relative folder would mean another place to the service."""
    lists = {name: filter(os.path.isabs, os.environ.get(name, "").split(os.pathsep)) for name in _SEARCH_PATHS}
    variables = {name: os.pathsep.join(dict.fromkeys(folders)) for name, folders in lists.items()}
    variables |= {name: os.environ.get(name, "") for name in _CARRIED}
    return {name: value for name, value in variables.items() if value}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
