"""Each worker holds a named pipe open. Writing to it wakes the worker; finding no reader proves that it is dead."""

import errno
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from remit.home import Home
from remit.model.worker import Role, Worker

BEAT_SECONDS = 5.0
LEASE_SECONDS = 20.0
"""A worker that is still there but has not beaten for this long is frozen, and loses its leases."""


class Doorbell:
    def __init__(self, home: Home, worker_id: str) -> None:
        self._path = home.workers / worker_id
        os.mkfifo(self._path, 0o600)
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_NONBLOCK)

    def fileno(self) -> int:
        return self._descriptor

    def ring(self) -> None:
        _ring(self._path)

    def clear(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._descriptor, 65536)

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        os.close(self._descriptor)


def wake_workers(home: Home) -> None:
    for path in home.workers.glob("*"):
        _ring(path)


def is_present(home: Home, worker: Worker) -> bool:
    return _ring(home.workers / worker.id, b"")


def is_frozen(worker: Worker) -> bool:
    return time.monotonic() - worker.beat > LEASE_SECONDS


def has_server(home: Home, workers: Iterable[Worker]) -> bool:
    return any(each.role is Role.SERVE and is_present(home, each) and not is_frozen(each) for each in workers)


def forget(home: Home, worker: Worker) -> None:
    (home.workers / worker.id).unlink(missing_ok=True)


def _ring(path: Path, signal: bytes = b"!") -> bool:
    """Whether anyone is there."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        return error.errno not in (errno.ENXIO, errno.ENOENT)
    with suppress(BlockingIOError, BrokenPipeError):
        os.write(descriptor, signal)
    os.close(descriptor)
    return True
