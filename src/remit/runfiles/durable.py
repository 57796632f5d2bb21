"""Writes that outlast a power cut."""

import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from remit.model.errors import Refused
from remit.model.ids import new_id


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def append_whole(file: BinaryIO, data: bytes) -> None:
    """Add to an unbuffered file. If that raises OSError, as on a full disk, none of it has been added."""
    left = memoryview(data)
    try:
        while left:
            left = left[file.write(left) :]
    except OSError:
        file.truncate(file.seek(len(left) - len(data), os.SEEK_END))
        raise


def write_privately(path: Path, line: str) -> None:
    """Whole or not at all, and for this account's eyes alone."""
    draft = path.with_name(f".{path.name}.{new_id()}")
    try:
        with open(draft, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            print(line, file=file, flush=True)
            os.fsync(file.fileno())
        draft.replace(path)
        sync(path.parent)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise Refused(f"{path} cannot be written: {error.strerror}.", code="store-unavailable") from error
