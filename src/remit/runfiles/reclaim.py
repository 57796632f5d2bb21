"""Frees a full disk by removing what a run added to folders that outlast it, such as its task's notes."""

import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from remit.runfiles.disk_space import DiskUsage, measure_disk
from remit.runfiles.folders import open_folder_nofollow, open_nofollow


def walk_folders(folders: Sequence[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the path and status of everything in the folders, following no symlink. A folder precedes its contents."""
    pending = [folder for folder in folders if not os.path.islink(folder)]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    yield entry.path, (status := entry.stat(follow_symlinks=False))
                    if stat.S_ISDIR(status.st_mode):
                        pending.append(entry.path)


def reclaim_space(home: Path, folders: Sequence[str], earlier_sizes: Mapping[str, int]) -> DiskUsage:
    """Remove what was added to the folders, largest first, if that is what fills the disk. Return what was freed.

    A file in `earlier_sizes` is truncated to that size, and any other is deleted. It stops once the disk has plenty of
    space.
    """
    if not (space := measure_disk(home)).is_full:
        return DiskUsage()
    added: dict[str, DiskUsage] = {}
    for path, status in walk_folders(folders):
        if path not in earlier_sizes:
            added[path] = DiskUsage.of(status)
        elif stat.S_ISREG(status.st_mode) and status.st_size > earlier_sizes[path]:
            added[path] = DiskUsage(max(0, DiskUsage.of(status).bytes - earlier_sizes[path]))
    if not space.is_filled_by(total := sum(added.values(), DiskUsage()), total):
        return DiskUsage()
    removed = DiskUsage()
    inner_folders = {path for path in added if os.path.isdir(path) and not os.path.islink(path)}
    files = sorted(added.keys() - inner_folders, key=lambda path: -added[path].bytes)
    for path in (*files, *sorted(inner_folders, reverse=True)):
        with suppress(OSError):
            _remove_or_truncate(path, earlier_sizes.get(path))
            removed += added[path]
        if space.has_plenty_after(removed):
            break
    return removed


def _remove_or_truncate(path: str, earlier_size: int | None) -> None:
    parent, name = os.path.split(path)
    # Another run of the task may be swapping links into the path.
    with open_folder_nofollow(parent) as folder:
        if earlier_size is not None:
            with open(open_nofollow(folder, name, os.O_WRONLY), "wb") as file:
                if os.fstat(file.fileno()).st_nlink > 1:
                    raise OSError(f"{path} has another name")
                file.truncate(earlier_size)
        elif stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
            os.rmdir(name, dir_fd=folder)
        else:
            os.unlink(name, dir_fd=folder)
