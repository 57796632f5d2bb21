"""Stores the body of the event that fired a run, such as a webhook's, as a file in the run's folder."""

import os
from contextlib import suppress
from pathlib import Path

from remit.model.errors import Refused
from remit.runfiles.durable import fsync_path


def write_event(path: str, body: bytes) -> None:
    """Create the run's folder and write the body in it, or raise Refused. Both are on the disk when this returns."""
    file = Path(path)
    try:
        file.parent.mkdir(parents=True)
        with open(file, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
            stream.write(body)
            stream.flush()
            os.fsync(stream.fileno())
        for folder in file.parents[:3]:
            fsync_path(folder)
    except OSError as error:
        remove_event(path)
        raise Refused(f"The event could not be stored: {error.strerror}. Send it again.", code="not-stored") from error


def read_event(path: str) -> bytes | None:
    try:
        return Path(path).read_bytes()
    except FileNotFoundError:
        return None


def remove_event(path: str) -> None:
    """Remove the event's file, and its run's folder if that is then empty."""
    with suppress(OSError):
        Path(path).unlink(missing_ok=True)
        os.rmdir(os.path.dirname(path))
