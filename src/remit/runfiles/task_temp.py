"""A task's own /tmp, /dev/shm and cache for tools, which last between its runs on one machine."""

import fcntl
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from remit.model.limits import CACHE_BYTES, TEMP_DAYS
from remit.runfiles import run_dirs
from remit.runfiles.disk_space import DiskUsage, measure_disk
from remit.runfiles.locks import folder_lock
from remit.runfiles.reclaim import reclaim_space, walk_folders

_MODES = {"tmp": 0o1777, "shm": 0o1777, "cache": 0o700}
_DAY_SECONDS = 24 * 3600


class TaskTemp:
    """A task's own /tmp, /dev/shm and cache, as three folders in `root`.

    Each run holds a shared lock on `root` from `open` to `close`. Cleaning up needs the exclusive lock, and is skipped
    while any run is using the folders.
    """

    def __init__(self, root: str) -> None:
        self.root = root
        self.temp, self.shared_memory, self.cache = (f"{root}/{name}" for name in _MODES)
        self._lock: int | None = None

    def open(self) -> None:
        """Create the folders, and keep them from being cleaned up until `close`."""
        self.remove_old_files(time.time())
        os.makedirs(self.root, 0o700, exist_ok=True)
        self._lock = os.open(self.root, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_SH)
        for name, mode in _MODES.items():
            if os.path.islink(folder := f"{self.root}/{name}"):
                os.unlink(folder)
            with suppress(FileExistsError):
                os.mkdir(folder, 0o700)
            os.chmod(folder, mode)

    def close(self, mount_points: Iterable[str] = ()) -> None:
        """Release the lock. Then remove those `mount_points` that are empty, and the cache if it is too large."""
        if self._lock is None:
            return
        os.close(self._lock)
        self._lock = None
        with suppress(OSError), folder_lock(self.root, wait=False):
            if run_dirs.measure_folder(self.cache) > CACHE_BYTES:
                run_dirs.remove(self.cache)  # all of it, since a partial cache confuses tools
            for path in mount_points:
                with suppress(OSError):
                    if os.path.isdir(path) and not os.path.islink(path):
                        os.rmdir(path)
                    elif os.path.islink(path) or not os.path.getsize(path):
                        os.unlink(path)

    def make_room(self) -> list[str]:
        """Clear the folders if they are what fills the disk, and return a warning for each thing that was removed."""
        root, warnings = Path(self.root), []
        if not (space := measure_disk(root)).is_full:
            return []
        with suppress(OSError), folder_lock(root, wait=False):
            cached = sum((DiskUsage.of(status) for _, status in walk_folders([self.cache])), DiskUsage())
            if space.is_filled_by(cached, cached):
                run_dirs.remove(self.cache)
                warnings.append(f"Its cache was emptied of {cached}, as Remit's disk was full.")
            if (removed := reclaim_space(root, [self.temp, self.shared_memory], {})) != DiskUsage():
                warnings.append(f"Remit's disk was full, so {removed} went from the task's own /tmp and /dev/shm.")
        return warnings

    def remove_old_files(self, now: float) -> None:
        """Remove what has gone untouched in /tmp and /dev/shm for too long, unless a run is using them."""
        with suppress(OSError), folder_lock(self.root, wait=False):
            for folder in (self.temp, self.shared_memory):
                _remove_untouched(folder, now - TEMP_DAYS * _DAY_SECONDS)


def _remove_untouched(top: str, cutoff: float) -> None:
    """Remove the files under `top` that were last touched before `cutoff`, and the old folders that are then empty.

    It goes by `ctime`, since a file that was moved in keeps its other times. A folder's `atime` is ignored, since
    listing the folder changes it.
    """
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
