"""File writes that survive a power cut, or leave nothing half written when the disk is full."""

import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from remit.model.errors import Refused
from remit.model.ids import new_id


def fsync_path(path: Path) -> None:
    """Flush a file, or a folder's list of entries, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def append_all_or_nothing(file: BinaryIO, data: bytes) -> None:
    """Append `data` to an unbuffered file. If that raises OSError, as on a full disk, none of it was added."""
    remaining = memoryview(data)
    try:
        while remaining:
            remaining = remaining[file.write(remaining) :]
    except OSError:
        file.truncate(file.seek(len(remaining) - len(data), os.SEEK_END))
        raise


def write_private_file(path: Path, line: str) -> None:
    """Atomically replace `path` with a file of one line that only this account can read, or raise Refused."""
    temp_file = path.with_name(f".{path.name}.{new_id()}")
    try:
        with open(temp_file, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            print(line, file=file, flush=True)
            os.fsync(file.fileno())
        temp_file.replace(path)
        fsync_path(path.parent)
    except OSError as error:
        with suppress(OSError):
            temp_file.unlink()
        raise Refused(f"{path} cannot be written: {error.strerror}.", code="store-unavailable") from error
