"""Locks the home's git mirrors, and finds which of them a run's stored branch needs.

A stored branch holds only the objects that its run added, and borrows the rest from a mirror. A mirror that no branch
needs is just a cache.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from remit.home import Home


def find_mirror_of_run(home: Home, run_id: str) -> str | None:
    """Return the name of the mirror that the run's stored branch borrows objects from, if any."""
    try:
        with open(f"{home.branch(run_id)}/objects/info/alternates") as file:
            return Path(file.readline(4096).strip()).parent.name or None
    except (OSError, ValueError):
        return None


def mirror_last_used_at(home: Home, name: str) -> float:
    """Return when an attempt last used the mirror. Each attempt truncates the lock file, which sets its time."""
    return (home.mirrors / f"{name}.lock").stat().st_mtime


@contextmanager
def lock_mirror(home: Home, name: str, *, wait: bool = True) -> Iterator[Path]:
    """Lock a mirror against fetches, and yield its path. Without `wait`, raise BlockingIOError if it is locked."""
    descriptor = os.open(home.mirrors / f"{name}.lock", os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield home.mirrors / name
    finally:
        os.close(descriptor)
