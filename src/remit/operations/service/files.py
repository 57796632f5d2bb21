"""Renders, reads and writes a service's file: a systemd unit or a launchd plist.

The file's last line is a stamp with the home that it serves, and a digest that shows whether anyone has edited it.
"""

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
from remit.operations.open_store import URL_FILE_VARIABLE, read_database_url
from remit.operations.service.manager import ServiceManager
from remit.runfiles.durable import write_private_file

SERVE = ("serve", "--no-link")
_PASSED_ON = ("LANG", "TZ", "REMIT_SANDBOX", "PYTHONUSERBASE")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH")
_STAMP = re.compile(r"^.*Written by `remit service install` for (\S+) \((\w+)\).*\n?", re.MULTILINE)


class ServiceFile(NamedTuple):
    """A service's file that Remit wrote, as it is on the disk."""

    path: Path
    home: Path
    text: str
    is_edited: bool

    @property
    def is_worker(self) -> bool:
        return "--no-link" not in self.text


def parse_service_name(typed: str | None) -> str:
    """Turn the value of `--name` into a service's name. Raises BadInput if it cannot be one."""
    name = (typed or "").strip().lower()
    if typed is not None and not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name):
        raise BadInput(f"{typed[:80]!r} cannot be a service's name. Use up to 40 letters, digits, - and _.")
    return f"remit-{name}" if name else "remit"


def build_arguments(is_worker: bool, labels: Sequence[str], *, even_without_sandbox: bool = False) -> tuple[str, ...]:
    """Return the arguments of the `remit` command that the service runs."""
    if labels and not is_worker:
        raise BadInput("--label goes with --worker. A server's are `labels`, under [scheduler] in config.toml.")
    try:
        parsed = dict.fromkeys(parse_label(label) for typed in labels for label in typed.split(","))
    except BadInput as error:
        raise BadInput(f"--label: {error.message}") from error
    arguments = ("worker", *(f"--label={label}" for label in parsed)) if is_worker else SERVE
    return (*arguments, EVEN_WITHOUT_SANDBOX) if even_without_sandbox else arguments


def render_file(manager: ServiceManager, name: str, home: Home, arguments: Sequence[str]) -> str:
    """Return the content of a service's file, with its stamp."""
    # sys.executable is not resolved, as the Python that it links to would not know its virtual environment.
    command = (sys.executable, "-P", "-m", "remit", *arguments)
    variables = {"REMIT_HOME": str(home.root), **_collect_variables()}
    if read_database_url():
        variables[URL_FILE_VARIABLE] = str(_url_file(home))
    for value in (sys.executable, *variables.values()):
        if re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", value):
            raise BadInput(f"A service's file cannot hold {value[:200]!a}, which is not one line of text. Rename it.")
    text = manager.render_file(name, home, command, variables)
    quoted_home = quote(str(home.root)).replace("--", "%2D%2D")  # which would end a comment in XML
    stamp = f"Written by `remit service install` for {quoted_home} ({_digest(text)})"
    return text + manager.comment.format(stamp) + "\n"


def list_withheld_variables() -> list[str]:
    """List the variables that affect Remit here, but are kept out of the file because they may hold a password."""
    proxies = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
    return sorted(name for name, value in os.environ.items() if value and name.upper() in (*proxies, *URL_VARIABLES))


def list_withheld_postgres_variables() -> list[str]:
    """List the libpq variables that are set here, which a service on PostgreSQL would not get."""
    return sorted(name for name in os.environ if re.fullmatch("PG[A-Z]+", name)) if read_database_url() else []


def save_database_url(home: Home) -> bool:
    """Save the database's URL for the service, or remove it if there is none. Return whether a new URL was saved.

    The URL goes in a private file in the home, since anyone may read a service's file or ask its manager.
    """
    if not (url := read_database_url()):
        remove_database_url(home)
        return False
    with suppress(OSError, ValueError):
        if _url_file(home).read_text(encoding="utf-8").strip() == url:
            _url_file(home).chmod(0o600)
            return False
    write_private_file(_url_file(home), url)
    return True


def remove_database_url(home: Home) -> None:
    """Remove the service's copy of the database's URL, unless this shell's commands use that file too."""
    if os.path.realpath(os.path.expanduser(os.environ.get(URL_FILE_VARIABLE, ""))) != str(_url_file(home)):
        remove(_url_file(home))


def read(path: Path) -> ServiceFile | None:
    """Read a service's file. Return None if it is missing, or Remit did not write it."""
    try:
        if path.is_symlink() or not path.is_file() or path.stat().st_size > MIB:
            return None
        text = path.read_bytes().decode(errors="replace")
    except OSError:
        return None
    if not (stamp := _STAMP.search(text)):
        return None
    return ServiceFile(path, Path(unquote(stamp[1])), text, stamp[2] != _digest(_STAMP.sub("", text)))


def find_for_home(manager: ServiceManager, home: Home) -> ServiceFile | None:
    """Find the service's file that Remit wrote for this home, whatever its name."""
    candidates = map(read, sorted(manager.folder().glob(f"remit*{manager.suffix}")))
    return next((file for file in candidates if file and file.home == home.root), None)


def write(path: Path, text: str) -> None:
    """Write a service's file atomically."""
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


def _collect_variables() -> dict[str, str]:
    """Return the environment variables that the service gets from this shell.

    They are chosen by name, so that no key can come along. Relative folders are dropped or made absolute, as they would
    mean another place to the service.
    """
    lists: dict[str, Iterable[str]] = {
        name: filter(os.path.isabs, os.environ.get(name, "").split(os.pathsep)) for name in _SEARCH_PATHS
    }
    lists |= {
        name: map(os.path.abspath, filter(None, os.environ.get(name, "").split(os.pathsep))) for name in _CERTIFICATES
    }
    variables = {name: os.pathsep.join(dict.fromkeys(folders)) for name, folders in lists.items()}
    variables |= {name: os.environ.get(name, "") for name in _PASSED_ON}
    return {name: value for name, value in variables.items() if value}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
