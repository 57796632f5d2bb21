"""The reserve: filler files that hold space and inodes on the home's disk, so that the store can write when it fills.

The files, called pieces, are removed one at a time as the store needs their space.
"""

import os
from contextlib import suppress
from pathlib import Path

from remit.runfiles.disk_space import DiskSpace, measure_disk

FOLDER = "reserve"

_PIECES = 16
_FREE_PIECES = 4
"""How much space the store is given at a time, in pieces.

A program that goes on filling the disk can take only that much.
"""
_FREE_FILES = 4


def fill_reserve(space: DiskSpace) -> None:
    """Make the pieces that are missing, if the disk can spare them."""
    folder, size = space.folder / FOLDER, space.margin // _PIECES
    if not size or space.is_full or (folder / str(_PIECES - 1)).exists():
        return
    if space.free < space.needed + space.margin or (
        space.needed_files and space.free_files <= space.needed_files + _PIECES
    ):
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
    """Remove pieces until the store has space for a write or none is left, and return the disk's space after that."""
    while _is_exhausted(space := measure_disk(home)) and release_piece(home):
        pass
    return space


def release_piece(home: Path) -> bool:
    """Remove one piece, or return False if none is left.

    The highest number goes first, which is how `fill_reserve` knows that any is missing.
    """
    for number in reversed(range(_PIECES)):
        with suppress(OSError):
            (home / FOLDER / str(number)).unlink()
            return True
    return False


def _is_exhausted(space: DiskSpace) -> bool:
    return space.free < space.margin // _PIECES * _FREE_PIECES or space.free_files < min(
        _FREE_FILES, space.needed_files
    )
