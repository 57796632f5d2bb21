"""Wakes workers from other processes, and tells which of them are alive.

Each worker holds a named pipe (a FIFO) open in the home's `workers/` folder. Writing to it wakes the worker, and
finding no reader proves that the worker is dead. A worker on another node is known only by its heartbeat.
"""

import errno
import os
import socket
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from remit.home import Home, read_or_create_line
from remit.model.ids import new_id
from remit.model.worker import Role, Worker

BEAT_SECONDS = 5.0
"""The longest time between a worker's heartbeats. Other periodic checks use it too."""


class WorkerFifo:
    """A worker's own end of its named pipe, which is readable from a wake-up until `clear` is called."""

    def __init__(self, home: Home, worker_id: str) -> None:
        self._path = home.workers / worker_id
        os.mkfifo(self._path, 0o600)
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_NONBLOCK)

    def fileno(self) -> int:
        return self._descriptor

    def wake(self) -> None:
        write_fifo(self._path)

    def clear(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._descriptor, 65536)

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        os.close(self._descriptor)


def get_node_id(home: Home) -> str:
    """Return the id by which a shared store knows this home. Unlike a host's name, it lasts as long as the files do."""
    return read_or_create_line(home.root / "node", new_id)


def wake_workers(home: Home) -> None:
    """Wake every worker of this home, so that each looks at the store again."""
    for path in home.workers.glob("*"):
        write_fifo(path)


def find_live_workers(home: Home) -> set[str]:
    """Return the ids of this home's live workers, without opening the store."""
    return {path.name for path in home.workers.glob("*") if write_fifo(path, b"")}


def is_dead(home: Home, worker: Worker) -> bool:
    """Whether a worker is dead beyond doubt. That is never known of one whose pipe is on another node."""
    pipe = home.workers / worker.id
    if worker.node and not (worker.host == socket.gethostname() and pipe.exists()):
        return False
    return not write_fifo(pipe, b"")


def is_present(home: Home, worker: Worker) -> bool:
    """Whether a worker is taken to be alive: not dead, nor, on a shared store, frozen."""
    return not is_dead(home, worker) and not (worker.node and worker.is_frozen)


def has_server(home: Home, workers: Iterable[Worker]) -> bool:
    """Whether one of these workers is a server that is firing slots."""
    return any(
        worker.role is Role.SERVE and not worker.is_draining and _is_responsive(home, worker) for worker in workers
    )


def is_draining(home: Home, workers: Collection[Worker]) -> bool:
    """Whether there are servers, and all of them only finish the runs in hand and start no more."""
    servers = [worker for worker in workers if worker.role is Role.SERVE and _is_responsive(home, worker)]
    return bool(servers) and all(worker.is_draining for worker in servers)


def find_workers_for_label(home: Home, workers: Iterable[Worker], label: str | None) -> list[Worker]:
    """Return the workers that would start a run of a task with this `runs_on`."""
    return [worker for worker in workers if worker.can_take(label) and _is_responsive(home, worker)]


def remove_fifo_if_dead(home: Home, worker: Worker) -> None:
    """Delete a dead worker's named pipe. A worker that was only frozen or cut off still needs its own."""
    if is_dead(home, worker):
        (home.workers / worker.id).unlink(missing_ok=True)


def _is_responsive(home: Home, worker: Worker) -> bool:
    return not worker.is_frozen and not is_dead(home, worker)


def write_fifo(path: Path, data: bytes = b"!") -> bool:
    """Write to a named pipe without waiting, and return whether anyone holds it open. Empty `data` only checks."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        return error.errno not in (errno.ENXIO, errno.ENOENT)
    with suppress(BlockingIOError, BrokenPipeError):
        os.write(descriptor, data)
    os.close(descriptor)
    return True
