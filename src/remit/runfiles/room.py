"""How much room the disk of Remit's home has, and whether that is enough to start a run."""

import os
from dataclasses import dataclass
from pathlib import Path

from remit.model.limits import GIB, KIB, MIB

_RESERVE = 256 * MIB
"""Or a tenth of a disk that is small. It is left for the runs in hand, and for the store to account for slots."""
_RESERVED_FILES = 100


@dataclass(frozen=True)
class Room:
    folder: Path
    free: int
    """In bytes, as are the next two."""
    total: int
    needed: int
    is_out_of_files: bool = False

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


def room_in(folder: Path) -> Room:
    """One system call. A file system that gives no size is taken to have room."""
    try:
        disk = os.statvfs(folder)
    except OSError:
        return Room(folder, 0, 0, 0)
    total, is_out_of_files = disk.f_blocks * disk.f_frsize, disk.f_favail < min(_RESERVED_FILES, disk.f_files)
    return Room(folder, disk.f_bavail * disk.f_frsize, total, min(_RESERVE, total // 10), is_out_of_files)


def amount(size: int) -> str:
    unit, name = next((each for each in ((GIB, "GiB"), (MIB, "MiB")) if size >= each[0]), (KIB, "KiB"))
    return f"{size / unit:,.1f} {name}"
