"""The operating system's folders, which every run may read, and the root-only files in them, which none may."""

import os
import pwd
import re
import stat
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from remit.sandbox.policy.paths import list_entries, list_visible_symlinks, real_path, symlinks_in_paths

KERNEL_FOLDERS = ("/proc", "/sys", "/dev")
TEMP, SHARED_MEMORY = "/tmp", "/dev/shm"
SHARED_TEMP = frozenset(map(os.path.realpath, (TEMP, "/var/tmp", SHARED_MEMORY)))
SHARED_FOLDERS = SHARED_TEMP | frozenset(map(os.path.realpath, ("/run", "/run/lock", "/var/lock", "/var/log")))
"""Many programs keep files side by side in these."""
CPU_INFO_FOLDER = "/sys/devices/system/cpu"
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx")
RESOLVER = "/etc/resolv.conf"

_RESCAN_SECONDS = 10
_LINUX_FOLDERS = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store")
_MACOS_FOLDERS = (
    *("/usr", "/etc", "/bin", "/sbin", "/nix/store", "/var/db/dyld", "/var/db/timezone", "/var/select"),
    # Not all of /System: every user's files lie in /System/Volumes/Data.
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes"),
    *("/Library/Apple", "/Library/Frameworks", "/Library/Java", "/Library/Perl"),
    # /usr/bin/git and /usr/bin/python3 only hand over to one of these.
    *("/Library/Developer/CommandLineTools", "/Applications/Xcode.app", "/var/db/xcode_select_link"),
)


@dataclass(frozen=True)
class SystemPaths:
    """Where this system keeps its programs, libraries and settings."""

    folders: tuple[str, ...] = _MACOS_FOLDERS if sys.platform == "darwin" else _LINUX_FOLDERS
    settings: tuple[str, ...] = ("/etc", "/usr/etc", "/usr/local/etc")
    """The folders that are searched for root-only files. The others hold installed software, too much to walk."""
    network_files: tuple[str, ...] = (RESOLVER, "/var/lib/ca-certificates")
    as_root: bool = field(default_factory=lambda: os.geteuid() == 0)

    def root_only(self) -> frozenset[str]:
        """Return the paths that are closed to others, but that root could read as owner, even with no capabilities."""
        if not self.as_root:
            return frozenset()
        return _find_root_only(self.settings, cache_period())

    def readable_folders(self, *, network: bool) -> frozenset[str]:
        """Return the resolved folders that every run may read. `network` adds DNS settings and certificates."""
        return _resolve_existing((*self.folders, *(self.network_files if network else ())), cache_period())

    def symlinks(self) -> dict[str, str]:
        """Return the symlinks that lead to the system's folders, and those in the root, with their targets."""
        return _find_symlinks((*self.folders, *self.network_files), cache_period())


def kernel_version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))


def home_folders(user_home: str) -> tuple[str, ...]:
    """Return the approver's home folder, and the account's own in case HOME pointed elsewhere."""
    try:
        homes = [user_home, pwd.getpwuid(os.geteuid()).pw_dir]
    except KeyError:
        homes = [user_home]
    return tuple({real_path(home): None for home in homes if os.path.isabs(home)})


def cache_period() -> int:
    """Return a cache key that changes every few seconds, so that a burst of runs shares one scan of the system."""
    return int(time.monotonic() / _RESCAN_SECONDS)


@lru_cache(maxsize=2)
def _resolve_existing(paths: tuple[str, ...], _period: int) -> frozenset[str]:
    return frozenset(os.path.realpath(path) for path in paths if os.path.exists(path))


@lru_cache(maxsize=1)
def _find_symlinks(paths: tuple[str, ...], _period: int) -> dict[str, str]:
    return symlinks_in_paths([*paths, *list_visible_symlinks("/")])


@lru_cache(maxsize=1)
def _find_root_only(folders: tuple[str, ...], _period: int) -> frozenset[str]:
    return frozenset(path for folder in folders for path in _walk_unreadable_by_others(os.path.realpath(folder)))


def _walk_unreadable_by_others(folder: str) -> Iterator[str]:
    for entry in list_entries(folder):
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
            yield from _walk_unreadable_by_others(entry.path)
