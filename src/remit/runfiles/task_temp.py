"""A task's own /tmp, /dev/shm and cache for tools, which last between its runs on one machine."""

import fcntl
import os
import time
from contextlib import suppress

from remit.model.limits import CACHE_BYTES, TEMP_DAYS
from remit.runfiles import shelves

_MODES = {"tmp": 0o1777, "shm": 0o1777, "cache": 0o700}
_DAY = 24 * 3600


class TaskTemp:
    def __init__(self, root: str) -> None:
        self.root = root
        self.temp, self.shared_memory, self.cache = (f"{root}/{name}" for name in _MODES)
        self._lock: int | None = None

    def open(self) -> None:
        """Make the folders, and keep them from being tidied until `close`."""
        os.makedirs(self.root, 0o700, exist_ok=True)
        self.tidy(time.time())
        self._lock = os.open(self.root, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_SH)
        for name, mode in _MODES.items():
            if os.path.islink(folder := f"{self.root}/{name}"):
                os.unlink(folder)
            with suppress(FileExistsError):
                os.mkdir(folder, 0o700)
            os.chmod(folder, mode)

    def close(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None
            self.tidy(None)

    def tidy(self, now: float | None) -> None:
        """Unless a run is using it: given the time, remove what has aged out, or else empty too large a cache."""
        with suppress(OSError):
            lock = os.open(self.root, os.O_RDONLY)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if now is not None:
                    for folder in (self.temp, self.shared_memory):
                        _remove_untouched(folder, now - TEMP_DAYS * _DAY)
                elif shelves.size_in(self.cache) > CACHE_BYTES:
                    shelves.remove(self.cache)  # all of it, since tools are confused by a part of theirs
            finally:
                os.close(lock)


def _remove_untouched(top: str, cutoff: float) -> None:
    """A file that was moved in keeps its old times but for `ctime`. Listing a folder changes its `atime`."""
    folders, pending = [], [] if os.path.islink(top) else [top]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                status = entry.stat(follow_symlinks=False)
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                    folders += [entry.path] if status.st_ctime < cutoff else []
                elif max(status.st_atime, status.st_ctime) < cutoff:
                    os.unlink(entry.path)
    for folder in reversed(folders):
        with suppress(OSError):
            os.rmdir(folder)
