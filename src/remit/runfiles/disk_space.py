"""How much room the disk of Remit's home has, and what that is enough for."""

import errno
import os
from dataclasses import dataclass
from pathlib import Path

from remit.model.limits import GIB, KIB, MIB
from remit.model.wording import counted

_RESERVE = 256 * MIB
"""Or a tenth of a disk that is small. It is left for the runs in hand, and for the store to account for slots."""
_RESERVED_FILES = 100
_MARGIN = 8 * MIB
"""Or a sixteenth of a disk that is small."""
_MARGIN_FILES = 8
_BLOCK_BYTES = 512


@dataclass(frozen=True)
class Use:
    """What some files take of a disk."""

    bytes: int = 0
    files: int = 0

    @classmethod
    def of(cls, status: os.stat_result) -> "Use":
        return cls(status.st_blocks * _BLOCK_BYTES, 1)

    def __add__(self, other: "Use") -> "Use":
        return Use(self.bytes + other.bytes, self.files + other.files)

    def __sub__(self, other: "Use") -> "Use":
        return Use(self.bytes - other.bytes, self.files - other.files)

    def __str__(self) -> str:
        return f"{amount(self.bytes)} in {counted(max(1, self.files), 'file')}"


@dataclass(frozen=True)
class DiskSpace:
    folder: Path
    free: int
    """In bytes, as are the next two."""
    total: int
    needed: int
    free_files: int = 0
    needed_files: int = 0
    """Both are 0 on a disk that does not count its inodes."""

    @property
    def is_out_of_files(self) -> bool:
        return self.free_files < self.needed_files

    @property
    def margin(self) -> int:
        """The last bytes, which are for the store. Remit puts no file of a run's there."""
        return min(_MARGIN, self.total // 16)

    def fits(self, use: Use) -> bool:
        """Whether it leaves the margin free."""
        has_bytes = not self.total or self.free - use.bytes >= self.margin
        return has_bytes and not (use.files and self.needed_files and self.free_files - use.files < _MARGIN_FILES)

    def is_filled_by(self, total: Use, growth: Use) -> bool:
        """Whether starts are held because of files that take `total`, and have grown since the disk had room."""
        by_bytes = _fills(self.free, self.needed, total.bytes, growth.bytes)
        return by_bytes or _fills(self.free_files, self.needed_files, total.files, growth.files)

    def is_ample_with(self, freed: Use) -> bool:
        return self.free + freed.bytes >= 2 * self.needed and self.free_files + freed.files >= 2 * self.needed_files

    @property
    def holds_starts(self) -> bool:
        return self.free < self.needed or self.is_out_of_files

    @property
    def shortage(self) -> str:
        if self.is_out_of_files:
            return "it has run out of inodes"
        return f"{amount(self.free)} is free, and Remit needs {amount(self.needed)}"

    @property
    def message(self) -> str:
        if not self.holds_starts:
            return f"The disk of {self.folder} has {amount(self.free)} free."
        return (
            f"The disk of {self.folder} is full ({self.shortage}), so no run starts. "
            "Make room, and Remit goes on by itself."
        )


def _fills(free: int, needed: int, total: int, growth: int) -> bool:
    """A few small files may be the last straw, but removing them would mend nothing."""
    return free < needed and 4 * total >= needed and (free + growth >= needed or 4 * growth >= needed)


class Allowance:
    """Decides which of a run's files Remit may keep a copy of, so that keeping them never stops other runs."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._taken = Use()
        self._to_be_freed = Use()

    def take(self, size: int, *, is_moved: bool = False) -> bool:
        """`is_moved`: the original is on this disk, and is about to be removed."""
        room, use = room_in(next(filter(os.path.exists, (self._folder, *self._folder.parents)))), Use(size, 1)
        taken, freed = self._taken + use, self._to_be_freed + use if is_moved else self._to_be_freed
        left = Use(room.free, room.free_files) - use + freed
        is_spare = 4 * left.bytes >= 5 * room.needed and (not room.needed_files or left.files >= 2 * room.needed_files)
        is_slight = 8 * taken.bytes <= room.margin and (taken.files <= _MARGIN_FILES or not room.is_out_of_files)
        if not (room.fits(use) and (is_spare or is_slight or not room.total)):
            return False
        self._taken, self._to_be_freed = taken, freed
        return True


def is_for_lack_of_room(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def room_in(folder: Path) -> DiskSpace:
    """One system call. A file system that gives no size is taken to have room."""
    try:
        disk = os.statvfs(folder)
    except OSError:
        return DiskSpace(folder, 0, 0, 0)
    total, files = disk.f_blocks * disk.f_frsize, (disk.f_favail, min(_RESERVED_FILES, disk.f_files))
    return DiskSpace(folder, disk.f_bavail * disk.f_frsize, total, min(_RESERVE, total // 10), *files)


def amount(size: int) -> str:
    unit, name = next((each for each in ((GIB, "GiB"), (MIB, "MiB")) if size >= each[0]), (KIB, "KiB"))
    return f"{size / unit:,.1f} {name}"
