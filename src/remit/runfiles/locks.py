"""File locks on the home and its folders. The kernel releases a lock when its holder dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from remit.home import Home
from remit.model.errors import Refused


@contextmanager
def folder_lock(folder: Path | str, *, wait: bool = True) -> Iterator[int]:
    """Lock a folder exclusively, and yield its descriptor. Without `wait`, raise BlockingIOError if it is locked."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield descriptor
    finally:
        os.close(descriptor)


def lock_home_shared(home: Home) -> int:
    """Take the lock that every user of the store shares, and return the descriptor that holds it.

    No restore can begin until the descriptor is closed. If one is under way, this waits for it.
    """
    descriptor = _open_lock(home)
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    return descriptor


@contextmanager
def lock_home_exclusively(home: Home) -> Iterator[None]:
    """Keep every other process from opening the store, for a restore. Raise Refused if one has it open."""
    descriptor = _open_lock(home)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refused(
                f"Remit is running in {home.root}, so nothing was restored. Stop its server and whatever else has the "
                "store open, such as `remit tick`, `remit run` or `remit mcp`, and try again.",
                code="in-use",
            ) from None
        yield
    finally:
        os.close(descriptor)


def _open_lock(home: Home) -> int:
    try:
        return os.open(home.lock_file, os.O_RDONLY | os.O_CREAT, 0o600)
    except OSError as error:
        raise Refused(f"{home.root} cannot be used: {error.strerror}.", code="store-unavailable") from error
