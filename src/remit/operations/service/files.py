"""A service's file. Its last line says whose it is, and shows whether anyone has changed it."""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from remit.config.providers import URL_VARIABLES
from remit.control.queries.workers import EVEN_WITHOUT_SANDBOX
from remit.home import Home
from remit.model.errors import BadInput, Refused
from remit.model.limits import MIB
from remit.model.worker import parse_label
from remit.operations.open_store import FILE_VARIABLE, database_url
from remit.operations.service.manager import Manager
from remit.runfiles.durable import write_private_file

SERVE = ("serve", "--no-link")
_CARRIED = ("LANG", "TZ", "REMIT_SANDBOX", "PYTHONUSERBASE")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH")
_STAMP = re.compile(r"^.*Written by `remit service install` for (\S+) \((\w+)\).*\n?", re.MULTILINE)


class Written(NamedTuple):
    path: Path
    home: Path
    text: str
    is_edited: bool

    @property
    def is_worker(self) -> bool:
        return "--no-link" not in self.text


def service_name(written: str | None) -> str:
    name = (written or "").strip().lower()
    if written is not None and not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name):
        raise BadInput(f"{written[:80]!r} cannot be a service's name. Use up to 40 letters, digits, - and _.")
    return f"remit-{name}" if name else "remit"


def arguments_for(is_worker: bool, labels: Sequence[str], *, even_without_sandbox: bool = False) -> tuple[str, ...]:
    if labels and not is_worker:
        raise BadInput("--label goes with --worker. A server's are `labels`, under [scheduler] in config.toml.")
    try:
        parsed = dict.fromkeys(parse_label(each) for written in labels for each in written.split(","))
    except BadInput as error:
        raise BadInput(f"--label: {error.message}") from error
    arguments = ("worker", *(f"--label={each}" for each in parsed)) if is_worker else SERVE
    return (*arguments, EVEN_WITHOUT_SANDBOX) if even_without_sandbox else arguments


def text_for(manager: Manager, name: str, home: Home, arguments: Sequence[str]) -> str:
    # Not the Python that a link leads to, which would not know its virtual environment.
    command = (sys.executable, "-P", "-m", "remit", *arguments)
    variables = {"REMIT_HOME": str(home.root), **_carried()}
    if database_url():
        variables[FILE_VARIABLE] = str(_url_file(home))
    for value in (sys.executable, *variables.values()):
        if re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", value):
            raise BadInput(f"A service's file cannot hold {value[:200]!a}, which is not one line of text. Rename it.")
    text = manager.text(name, home, command, variables)
    place = quote(str(home.root)).replace("--", "%2D%2D")  # which would end a comment in XML
    return text + manager.comment.format(f"Written by `remit service install` for {place} ({_digest(text)})") + "\n"


def left_behind() -> list[str]:
    """The variables that bear on Remit here, and are kept out of the file because they may hold a password."""
    proxies = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
    return sorted(name for name, value in os.environ.items() if value and name.upper() in (*proxies, *URL_VARIABLES))


def left_behind_of_postgres() -> list[str]:
    return sorted(name for name in os.environ if re.fullmatch("PG[A-Z]+", name)) if database_url() else []


def keep_url(home: Home) -> bool:
    """In the home, since anyone may read a service's file and ask its manager. Whether that is a change."""
    if not (url := database_url()):
        forget_url(home)
        return False
    with suppress(OSError, ValueError):
        if _url_file(home).read_text(encoding="utf-8").strip() == url:
            _url_file(home).chmod(0o600)
            return False
    write_private_file(_url_file(home), url)
    return True


def forget_url(home: Home) -> None:
    """Unless this shell's commands use that file too."""
    if os.path.realpath(os.path.expanduser(os.environ.get(FILE_VARIABLE, ""))) != str(_url_file(home)):
        remove(_url_file(home))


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


def _url_file(home: Home) -> Path:
    return home.root / "service.url"


def _carried() -> dict[str, str]:
    """By name, so that no key can come along. A relative folder would mean another place to the service."""
    lists: dict[str, Iterable[str]] = {
        name: filter(os.path.isabs, os.environ.get(name, "").split(os.pathsep)) for name in _SEARCH_PATHS
    }
    lists |= {
        name: map(os.path.abspath, filter(None, os.environ.get(name, "").split(os.pathsep))) for name in _CERTIFICATES
    }
    variables = {name: os.pathsep.join(dict.fromkeys(folders)) for name, folders in lists.items()}
    variables |= {name: os.environ.get(name, "") for name in _CARRIED}
    return {name: value for name, value in variables.items() if value}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
