"""Tells whether Remit's files on disk are still the ones that a process loaded."""

import os
import sysconfig
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import remit

_FRESH_SECONDS = 1.0
IDLE_CHECK_SECONDS = 60.0
"""How often an idle process looks at every file. At each heartbeat, that would be most of what it does."""


def version_on_disk() -> str:
    """Return a checksum that changes with any file of Remit's, or when a package beside it is installed or removed."""
    return str(zlib.crc32(os.fsencode("\n".join(sorted([*_describe_files(remit.__path__[0]), *_list_packages()])))))


@cache
def loaded_version() -> str:
    """Return the version that was on disk when this process first asked."""
    return version_on_disk()


class CodeWatch:
    """Notices when Remit has been upgraded under a running process."""

    def __init__(self) -> None:
        self._loaded = self._seen = loaded_version()
        self._seen_at = time.monotonic()
        self._folders = [path for path, _, _ in os.walk(remit.__path__[0]) if not path.endswith("__pycache__")]
        self._folders.append(sysconfig.get_path("purelib"))
        self._folder_times = _read_change_times(self._folders)

    def has_changed_while_idle(self) -> bool:
        """A cheaper `has_changed`: it looks at the files only now and then, or if one has been added or replaced."""
        before, self._folder_times = self._folder_times, _read_change_times(self._folders)
        return self.has_changed(IDLE_CHECK_SECONDS if self._folder_times == before else 0)

    def has_changed(self, fresh_seconds: float = _FRESH_SECONDS) -> bool:
        """Whether the files differ from those that were loaded.

        A check takes a few milliseconds, so one that is younger than `fresh_seconds` is used again.
        """
        if time.monotonic() - self._seen_at >= fresh_seconds:
            self._seen, self._seen_at = version_on_disk(), time.monotonic()
        return self._seen != self._loaded


def _read_change_times(paths: list[str]) -> list[int]:
    """Return when each path last changed, or nothing if one has gone."""
    with suppress(OSError):
        return [os.stat(path).st_ctime_ns for path in paths]
    return []


def _describe_files(folder: str) -> Iterator[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                yield from _describe_files(entry.path) if entry.name != "__pycache__" else ()
            elif not entry.name.startswith("."):
                status = entry.stat()
                yield f"{entry.name} {status.st_size} {status.st_mtime_ns}"


def _list_packages() -> list[str]:
    with suppress(OSError):
        return [name for name in os.listdir(sysconfig.get_path("purelib")) if name.endswith(".dist-info")]
    return []
