"""The folders that belong to the system, and the parts of them that are not for everyone."""

import os
import pwd
import re
import stat
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from remit.sandbox.policy.paths import entries, links_to, visible_links

KERNEL_FOLDERS = ("/proc", "/sys", "/dev")
TEMP, SHARED_MEMORY = "/tmp", "/dev/shm"
SHARED_TEMP = frozenset(map(os.path.realpath, (TEMP, "/var/tmp", SHARED_MEMORY)))
SHARED_FOLDERS = SHARED_TEMP | frozenset(map(os.path.realpath, ("/run", "/run/lock", "/var/lock", "/var/log")))
"""Many programs keep files side by side in these."""
PROCESSOR_FACTS = "/sys/devices/system/cpu"
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx")
RESOLVER = "/etc/resolv.conf"

_RESCAN_SECONDS = 10
_LINUX = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store")
_MACOS = (
    *("/usr", "/etc", "/bin", "/sbin", "/nix/store", "/var/db/dyld", "/var/db/timezone", "/var/select"),
    # Not all of /System: every user's files lie in /System/Volumes/Data.
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes"),
    *("/Library/Apple", "/Library/Frameworks", "/Library/Java", "/Library/Perl"),
    # /usr/bin/git and /usr/bin/python3 only hand over to one of these.
    *("/Library/Developer/CommandLineTools", "/Applications/Xcode.app", "/var/db/xcode_select_link"),
)


@dataclass(frozen=True)
class System:
    folders: tuple[str, ...] = _MACOS if sys.platform == "darwin" else _LINUX
    settings: tuple[str, ...] = ("/etc", "/usr/etc", "/usr/local/etc")
    """Where root-only files are looked for. The other folders hold installed software, too much to walk."""
    network_files: tuple[str, ...] = (RESOLVER, "/var/lib/ca-certificates")
    as_root: bool = field(default_factory=lambda: os.geteuid() == 0)

    def root_only(self) -> frozenset[str]:
        """What root could read by owning it, even with no capabilities, and others could not."""
        if not self.as_root:
            return frozenset()
        return _root_only(self.settings, _period())

    def public(self, *, network: bool) -> frozenset[str]:
        return _resolved((*self.folders, *(self.network_files if network else ())), _period())

    def links(self) -> dict[str, str]:
        """Those by which programs know the system's folders, and those in the root."""
        return _links((*self.folders, *self.network_files), _period())


def kernel_version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))


def home_folders(user_home: str) -> tuple[str, ...]:
    """The approver's home, and the account's own in case HOME pointed elsewhere."""
    try:
        homes = [user_home, pwd.getpwuid(os.geteuid()).pw_dir]
    except KeyError:
        homes = [user_home]
    return tuple({os.path.realpath(home): None for home in homes if os.path.isabs(home)})


def _period() -> int:
    """The system's layout is looked at afresh when this changes, and not for each of a burst of runs."""
    return int(time.monotonic() / _RESCAN_SECONDS)


@lru_cache(maxsize=2)
def _resolved(paths: tuple[str, ...], _period: int) -> frozenset[str]:
    return frozenset(os.path.realpath(path) for path in paths if os.path.exists(path))


@lru_cache(maxsize=1)
def _links(paths: tuple[str, ...], _period: int) -> dict[str, str]:
    return links_to([*paths, *visible_links("/")])


@lru_cache(maxsize=1)
def _root_only(folders: tuple[str, ...], _period: int) -> frozenset[str]:
    return frozenset(path for folder in folders for path in _closed_to_others(os.path.realpath(folder)))


def _closed_to_others(folder: str) -> Iterator[str]:
    for entry in entries(folder):
        try:
            if entry.is_symlink():
                continue
            mode = entry.stat().st_mode
        except OSError:
            continue
        needed = stat.S_IROTH | stat.S_IXOTH if stat.S_ISDIR(mode) else stat.S_IROTH
        if mode & needed != needed:
            yield entry.path
        elif stat.S_ISDIR(mode):
            yield from _closed_to_others(entry.path)
