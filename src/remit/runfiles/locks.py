"""Locks on the home. The kernel lets go of each when its holder dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from remit.home import Home
from remit.model.errors import Refused


@contextmanager
def folder_lock(folder: Path, *, wait: bool = True) -> Iterator[int]:
    """Gives the folder's descriptor. Without `wait`, raises BlockingIOError if another has it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield descriptor
    finally:
        os.close(descriptor)


def share(home: Home) -> int:
    """A descriptor that keeps a restore off for as long as it is open. It waits for one that is under way."""
    descriptor = _open_lock(home)
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    return descriptor


@contextmanager
def alone(home: Home) -> Iterator[None]:
    """No other process has the store open, and none can open it meanwhile."""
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
