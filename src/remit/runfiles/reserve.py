"""Files that hold space and inodes on the home's disk, and are removed one by one when the store needs those."""

import os
from contextlib import suppress
from pathlib import Path

from remit.runfiles.disk_space import DiskSpace, room_in

FOLDER = "reserve"

_PIECES = 16
_FREE_PIECES = 4
"""The room that the store is given at a time. A program that goes on filling the disk can take only so much."""
_FREE_FILES = 4


def fill_reserve(room: DiskSpace) -> None:
    """Make the pieces that are missing, if the disk can spare them."""
    folder, size = room.folder / FOLDER, room.margin // _PIECES
    if not size or room.holds_starts or (folder / str(_PIECES - 1)).exists():
        return
    if room.free < room.needed + room.margin or (room.needed_files and room.free_files <= room.needed_files + _PIECES):
        return
    with suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        for number in range(_PIECES):
            with suppress(FileExistsError), (folder / str(number)).open("xb") as piece:
                try:
                    os.posix_fallocate(piece.fileno(), 0, size)  # type: ignore[attr-defined, unused-ignore]
                except (AttributeError, OSError):  # macOS and ZFS, where zeros might take no room
                    piece.write(os.urandom(size))


def draw_on_reserve(home: Path) -> DiskSpace:
    """Remove pieces until the store has room for a write, and give the room that there then is."""
    while _is_exhausted(room := room_in(home)) and release_piece(home):
        pass
    return room


def release_piece(home: Path) -> bool:
    """False if none is left. The last goes first, which is how `fill_reserve` knows that any is missing."""
    for number in reversed(range(_PIECES)):
        with suppress(OSError):
            (home / FOLDER / str(number)).unlink()
            return True
    return False


def _is_exhausted(room: DiskSpace) -> bool:
    return room.free < room.margin // _PIECES * _FREE_PIECES or room.free_files < min(_FREE_FILES, room.needed_files)
