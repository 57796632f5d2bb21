"""Tells what a job asked for from what programs try in passing and do without."""

import os
import re
from collections.abc import Callable
from typing import Protocol

from remit.sandbox.paths import entries, within, within_any
from remit.sandbox.reach import Reach

_CACHES = re.compile(
    r"/(?:__pycache__|\.pytest_cache|pytest-cache-files-[^/]*|\.hypothesis|node_modules/\.cache)(?:/|$)"
    r"|/\.git/opencode$"  # where OpenCode notes its name for a repository
    r"|^/(?:tmp/hsperfdata_|tmp/\.java_pid|var/cache/fontconfig|usr/lib/chromium/extensions$)"
)
_IN_EVERY_CACHE = ("cache", ".hypothesis", "opencode", "hsperfdata", ".java_pid", "chromium")
"""One of these is in each of those paths, and is far quicker to look for."""
_HOME_CACHES = re.compile(
    r"\.(?:cache|fontconfig|pki|wget-hsts|lesshst|\w+_history|local/share/(?:pki|applications))(?:/|$)"
)
"""Tools that ignore $XDG_CACHE_HOME try these in the home folder."""
_ACCOUNTS = re.compile(
    r"\.(?:msmtprc|mailrc|muttrc|fetchmailrc|mbsyncrc|my\.cnf|pgpass|pg_service\.conf|s3cfg|ssh|aws|kube|gnupg"
    r"|config/(?:msmtp|rclone|gh|gcloud))(?:/|$)"
)
"""A program that looks for one of these settings cannot do its work without."""
_NAME_SERVICES = re.compile(
    r"/nscd/|/systemd/(?:userdb|resolve)/|/sss/pipes/|/nslcd/|/winbindd?/|/avahi-daemon/socket$|/gssproxy|\.kcm-socket$"
)
_BROWSERS = ("chrom", "headless_shell", "firefox")
_BROWSERS_HOSTS = re.compile(
    r"(?:(?:accounts|clients\d|android\.clients|mtalk|www)\.google\.com|www\.gstatic\.com|[\w.-]+\.gvt\d\.com"
    r"|(?:update|clientservices|safebrowsing|content-autofill|[\w-]+-pa)\.googleapis\.com"
    r"|[\w.-]+\.(?:services\.mozilla\.com|mozilla\.net|firefox\.com))(?::\d+)?"
)
_SHELLS = ("sh", "dash", "bash", "zsh", "ksh", "ash", "fish")
_STATE_OF_THE_SYSTEM = ("/run", "/var/cache", "/var/lib", "/etc")
_SQLITE = b"SQLite format 3\0"
_LOOKING = ("status", "diff", "describe")
_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree")


class Caller(Protocol):
    """The process that made a call."""

    thread: int

    def command_line(self) -> list[str]: ...

    def program(self) -> str:
        """The name of the file that it executes: for a script, that of its interpreter."""

    def named_paths(self) -> set[str]:
        """Where the words of its command line lead."""


def is_cache(path: str) -> bool:
    """Whether a write there is neither a refusal to list nor a change to undo."""
    return any(word in path for word in _IN_EVERY_CACHE) and bool(_CACHES.search(path))


def is_home_cache(path: str, reach: Reach) -> bool:
    return any(within(path, home) and _HOME_CACHES.match(path, len(home) + 1) for home in reach.homes)


def is_name_service(socket: str) -> bool:
    """Whether the C library tries this socket to look up users or hosts, and then falls back on files."""
    return bool(_NAME_SERVICES.search(socket))


def is_browser(caller: Caller) -> bool:
    """A browser greets every service of the desktop as it starts."""
    return caller.program().startswith(_BROWSERS)


def is_browsers_own_host(target: str) -> bool:
    """Whether a browser calls this host of its maker's by itself, for updates and such."""
    return bool(_BROWSERS_HOSTS.fullmatch(target))


def is_shell(caller: Caller) -> bool:
    return caller.program() in _SHELLS


def is_asked_for(path: str, caller: Caller) -> bool:
    """Whether the job itself named the path: a shell opens nothing else, and other programs are given it."""
    return is_shell(caller) or within_any(path, caller.named_paths() - {"/"})


def is_way_in(folder: str, reach: Reach, caller: Caller) -> bool:
    """Whether tar opens the folder as its -C, to reach a granted path inside. It cannot do without."""
    confinement, permissions = reach.confinement, reach.confinement.authority.permissions
    granted = (confinement.workspace, *permissions.read, *permissions.write)
    if caller.program() != "tar" or within(folder, reach.remit_home):
        return False
    return folder in caller.named_paths() and any(within(path, folder) for path in granted)


def is_probe(path: str, reach: Reach, caller: Caller, *, is_listing: bool) -> bool:
    """Whether programs look there of their own accord: for settings, modules, or the root of a project."""
    folder = path if os.path.isdir(path) else os.path.dirname(path)
    if any(within(path, home) and _ACCOUNTS.match(path, len(home) + 1) for home in reach.homes):
        return False
    if "/." in path or within_any(path, _STATE_OF_THE_SYSTEM) or (folder == path and not is_listing):
        return True
    if is_listing and caller.program().startswith(("python", "pypy")) and _holds_modules(folder):
        return True  # each import lists every folder on sys.path, and one that it needed would fail aloud
    return within(reach.confinement.workspace, folder)


def _holds_modules(folder: str) -> bool:
    return any(each.name.endswith(".py") or os.path.exists(f"{each.path}/__init__.py") for each in entries(folder))


def is_database(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb", buffering=0) as file:
        return file.read(len(_SQLITE)) == _SQLITE


def is_gits_habit(path: str, command_line: Callable[[], list[str]], *, is_slight: bool) -> bool:
    """git links objects where it can, and copies them otherwise. Even when it only looks, it refreshes its index."""
    if not path.endswith("/index.lock"):
        return is_slight and "git/objects/" in path
    words = iter(command_line()[1:])
    for word in words:
        if word in _OPTIONS_WITH_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            return word in _LOOKING
    return False
