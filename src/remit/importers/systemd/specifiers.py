"""Replaces the specifiers in a unit's settings, such as `%h` and `%i`, with what they stand for on this machine."""

import grp
import os
import platform
import pwd
import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from remit.home import account_name
from remit.importers.systemd.syntax import as_byte, join_bytes
from remit.model.errors import BadInput

_OS_RELEASE_KEYS = {"o": "ID", "w": "VERSION_ID", "W": "VARIANT_ID", "B": "BUILD_ID", "M": "IMAGE_ID"}
_ARCHITECTURES = {"x86_64": "x86-64", "aarch64": "arm64"}


def expand_specifiers(text: str, name: str, path: str, *, is_system: bool) -> str:
    """Return `text` with its specifiers replaced, or raise BadInput. `name` and `path` are those of the unit."""

    def replace(match: re.Match[str]) -> str:
        letter = match[1]
        values = _from_name(name, path) | list_folders(is_system=is_system)
        try:
            return values[letter] if letter in values else _from_machine(is_system)[letter]()
        except (KeyError, OSError):
            raise BadInput(f"has %{letter}, which has no value here. A percent sign is written %%.") from None

    return re.sub(r"%([%A-Za-z0-9])", replace, text)


def list_folders(*, is_system: bool) -> dict[str, str]:
    """Return the folders of the system's units, or of this user's, by their specifiers' letters."""
    temporary = {"T": "/tmp", "V": "/var/tmp"}
    if is_system:
        folders = {"C": "/var/cache", "E": "/etc", "S": "/var/lib", "L": "/var/log", "D": "/usr/share", "t": "/run"}
        return temporary | folders | {"h": "/root"}
    home = os.path.expanduser("~")
    state = os.environ.get("XDG_STATE_HOME") or f"{home}/.local/state"
    return temporary | {
        "h": home,
        "C": os.environ.get("XDG_CACHE_HOME") or f"{home}/.cache",
        "E": os.environ.get("XDG_CONFIG_HOME") or f"{home}/.config",
        "D": os.environ.get("XDG_DATA_HOME") or f"{home}/.local/share",
        "S": state,
        "L": f"{state}/log",
        "t": os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}",
    }


def _from_name(name: str, path: str) -> dict[str, str]:
    stem = name.rpartition(".")[0]
    prefix, _, instance = stem.partition("@")
    parts = {"p": prefix, "i": instance, "j": prefix.rpartition("-")[2]}
    unescaped = {letter.upper(): _unescape(part) for letter, part in parts.items()}
    file = {"y": path, "Y": str(PurePosixPath(path).parent)} if path.startswith("/") else {}
    return parts | unescaped | file | {"%": "%", "n": name, "N": stem, "f": "/" + _unescape(instance or prefix)}


def _from_machine(is_system: bool) -> dict[str, Callable[[], str]]:
    """Return how to find each value. The user's are those of systemd itself, whatever a service's `User=` is."""

    def from_os_release(key: str) -> Callable[[], str]:
        return lambda: platform.freedesktop_os_release().get(key, "")

    return {
        **{letter: from_os_release(key) for letter, key in _OS_RELEASE_KEYS.items()},
        "u": lambda: "root" if is_system else account_name(),
        "U": lambda: "0" if is_system else str(os.getuid()),
        "g": lambda: "root" if is_system else grp.getgrgid(os.getgid()).gr_name,
        "G": lambda: "0" if is_system else str(os.getgid()),
        "s": lambda: pwd.getpwuid(0 if is_system else os.getuid()).pw_shell,
        "H": platform.node,
        "l": lambda: platform.node().partition(".")[0],
        "v": platform.release,
        "a": lambda: _ARCHITECTURES[platform.machine()],
        "m": lambda: Path("/etc/machine-id").read_text(encoding="utf-8").strip(),
    }


def _unescape(part: str) -> str:
    """Undo the escaping of a path in a unit's name."""
    return join_bytes(re.sub(r"\\x([0-9a-fA-F]{2})", lambda code: as_byte(int(code[1], 16)), part.replace("-", "/")))
