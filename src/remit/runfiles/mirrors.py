"""A kept branch holds only what its run added, and rests on a mirror for the rest. Any other mirror is just a cache."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from remit.home import Home


def mirror_under(home: Home, run_id: str) -> str | None:
    """The name of the one that the run's branch rests on."""
    try:
        with open(f"{home.branch(run_id)}/objects/info/alternates") as file:
            return Path(file.readline(4096).strip()).parent.name or None
    except (OSError, ValueError):
        return None


def last_used(home: Home, name: str) -> float:
    """Each attempt empties the lock file as it opens it."""
    return (home.mirrors / f"{name}.lock").stat().st_mtime


@contextmanager
def mirror_held(home: Home, name: str, *, wait: bool = True) -> Iterator[Path]:
    """No attempt fetches into it meanwhile. Without `wait`, raises BlockingIOError if one is doing so."""
    descriptor = os.open(home.mirrors / f"{name}.lock", os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield home.mirrors / name
    finally:
        os.close(descriptor)
