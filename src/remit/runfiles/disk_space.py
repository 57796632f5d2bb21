"""Measures the free space on the disk of Remit's home, and decides what that is enough for.

There are two thresholds. Below `DiskSpace.needed` no run starts. Below the smaller `DiskSpace.margin` Remit writes no
more of runs' files, so that the store can still write.
"""

import errno
import os
from dataclasses import dataclass
from pathlib import Path

from remit.model.limits import GIB, KIB, MIB
from remit.model.messages.wording import format_count

_NEEDED_BYTES = 256 * MIB
"""The free space needed to start a run, or a tenth of a small disk.

It is left for running attempts, and for the store to record slots.
"""
_NEEDED_FILES = 100
_MARGIN_BYTES = 8 * MIB
"""The free space that only the store may use, or a sixteenth of a small disk."""
_MARGIN_FILES = 8
_BLOCK_BYTES = 512


@dataclass(frozen=True)
class DiskUsage:
    """The bytes and inodes that some files take up on a disk."""

    bytes: int = 0
    files: int = 0

    @classmethod
    def of(cls, status: os.stat_result) -> "DiskUsage":
        return cls(status.st_blocks * _BLOCK_BYTES, 1)

    def __add__(self, other: "DiskUsage") -> "DiskUsage":
        return DiskUsage(self.bytes + other.bytes, self.files + other.files)

    def __sub__(self, other: "DiskUsage") -> "DiskUsage":
        return DiskUsage(self.bytes - other.bytes, self.files - other.files)

    def __str__(self) -> str:
        return f"{format_bytes(self.bytes)} in {format_count(max(1, self.files), 'file')}"


@dataclass(frozen=True)
class DiskSpace:
    """One measurement of the disk that holds `folder`. Sizes are in bytes, and `total` is 0 if it is unknown."""

    folder: Path
    free: int
    total: int
    needed: int
    """The free space below which no run starts."""
    free_files: int = 0
    needed_files: int = 0
    """The free inodes below which no run starts. Both counts are 0 on a disk that does not count its inodes."""

    @property
    def is_out_of_files(self) -> bool:
        return self.free_files < self.needed_files

    @property
    def margin(self) -> int:
        """The last free bytes, which are for the store. Remit writes no run's file into them."""
        return min(_MARGIN_BYTES, self.total // 16)

    def has_space_for(self, usage: DiskUsage) -> bool:
        """Whether writing `usage` would leave the margin free."""
        has_bytes = not self.total or self.free - usage.bytes >= self.margin
        return has_bytes and not (usage.files and self.needed_files and self.free_files - usage.files < _MARGIN_FILES)

    def is_filled_by(self, total: DiskUsage, growth: DiskUsage) -> bool:
        """Whether the disk is full because of files that take up `total` and have added `growth` since it had space."""
        by_bytes = _is_cause_of_shortage(self.free, self.needed, total.bytes, growth.bytes)
        return by_bytes or _is_cause_of_shortage(self.free_files, self.needed_files, total.files, growth.files)

    def has_plenty_after(self, freed: DiskUsage) -> bool:
        """Whether removing `freed` would leave twice the space and inodes needed to start a run."""
        return self.free + freed.bytes >= 2 * self.needed and self.free_files + freed.files >= 2 * self.needed_files

    @property
    def is_full(self) -> bool:
        """Whether the disk has too little space or too few inodes for a run to start."""
        return self.free < self.needed or self.is_out_of_files

    @property
    def shortage(self) -> str:
        """A clause that says what a full disk lacks."""
        if self.is_out_of_files:
            return "it has run out of inodes"
        return f"{format_bytes(self.free)} is free, and Remit needs {format_bytes(self.needed)}"

    @property
    def message(self) -> str:
        """A sentence for the user about the disk's free space."""
        if not self.is_full:
            return f"The disk of {self.folder} has {format_bytes(self.free)} free."
        return (
            f"The disk of {self.folder} is full ({self.shortage}), so no run starts. "
            "Make room, and Remit goes on by itself."
        )


def _is_cause_of_shortage(free: int, needed: int, total: int, growth: int) -> bool:
    """Whether files are the cause of a shortage.

    A few small ones may have tipped it, but removing them would not help.
    """
    return free < needed and 4 * total >= needed and (free + growth >= needed or 4 * growth >= needed)


class CopyAllowance:
    """Decides which of a run's files Remit may copy into `folder`, so that the copies never stop other runs."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._taken = DiskUsage()
        self._to_be_freed = DiskUsage()

    def try_take(self, size: int, *, is_moved: bool = False) -> bool:
        """Return whether a copy of `size` bytes may be made, and count it if so.

        It may if the disk stays far from full, or if all copies so far are very small. `is_moved` means that the
        original is on this disk and is about to be removed.
        """
        space = measure_disk(next(filter(os.path.exists, (self._folder, *self._folder.parents))))
        usage = DiskUsage(size, 1)
        taken, freed = self._taken + usage, self._to_be_freed + usage if is_moved else self._to_be_freed
        left = DiskUsage(space.free, space.free_files) - usage + freed
        leaves_plenty = 4 * left.bytes >= 5 * space.needed and (
            not space.needed_files or left.files >= 2 * space.needed_files
        )
        is_negligible = 8 * taken.bytes <= space.margin and (taken.files <= _MARGIN_FILES or not space.is_out_of_files)
        if not (space.has_space_for(usage) and (leaves_plenty or is_negligible or not space.total)):
            return False
        self._taken, self._to_be_freed = taken, freed
        return True


def is_disk_full_error(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def measure_disk(folder: Path) -> DiskSpace:
    """Measure the disk that holds `folder`, in one system call. One that reports no size is taken to have space."""
    try:
        disk = os.statvfs(folder)
    except OSError:
        return DiskSpace(folder, 0, 0, 0)
    total, files = disk.f_blocks * disk.f_frsize, (disk.f_favail, min(_NEEDED_FILES, disk.f_files))
    return DiskSpace(folder, disk.f_bavail * disk.f_frsize, total, min(_NEEDED_BYTES, total // 10), *files)


def format_bytes(size: int) -> str:
    """Format a number of bytes for people, as in `1.5 GiB`."""
    unit, name = (GIB, "GiB") if size >= GIB else (MIB, "MiB") if size >= MIB else (KIB, "KiB")
    return f"{size / unit:,.1f} {name}"
