"""The body of the event that fired a run."""

import os
from contextlib import suppress
from pathlib import Path

from remit.model.errors import Refused
from remit.runfiles.durable import sync


def write_event(path: str, body: bytes) -> None:
    """On the disk when this returns, with the two folders that lead to it."""
    file = Path(path)
    try:
        file.parent.mkdir(parents=True)
        with open(file, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
            stream.write(body)
            stream.flush()
            os.fsync(stream.fileno())
        for folder in file.parents[:3]:
            sync(folder)
    except OSError as error:
        remove_event(path)
        raise Refused(f"The event could not be stored: {error.strerror}. Send it again.", code="not-stored") from error


def read_event(path: str) -> bytes | None:
    try:
        return Path(path).read_bytes()
    except FileNotFoundError:
        return None


def remove_event(path: str) -> None:
    """And its run's folder, if nothing else is there."""
    with suppress(OSError):
        Path(path).unlink(missing_ok=True)
        os.rmdir(os.path.dirname(path))
