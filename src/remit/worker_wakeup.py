"""Each worker holds a named pipe open. Writing to it wakes the worker; finding no reader proves that it is dead.

Of a worker on another node, only its heartbeat tells.
"""

import errno
import os
import socket
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from remit.home import Home, line_made_once
from remit.model.ids import new_id
from remit.model.worker import Role, Worker

BEAT_SECONDS = 5.0


class WakeupPipe:
    def __init__(self, home: Home, worker_id: str) -> None:
        self._path = home.workers / worker_id
        os.mkfifo(self._path, 0o600)
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_NONBLOCK)

    def fileno(self) -> int:
        return self._descriptor

    def ring(self) -> None:
        ring(self._path)

    def clear(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._descriptor, 65536)

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        os.close(self._descriptor)


def node_of(home: Home) -> str:
    """What a shared store knows this home by. Unlike a host's name, it lasts as long as the files do."""
    return line_made_once(home.root / "node", new_id)


def wake_workers(home: Home) -> None:
    for path in home.workers.glob("*"):
        ring(path)


def live_workers(home: Home) -> set[str]:
    """The ids of the workers of this home, found without the store."""
    return {path.name for path in home.workers.glob("*") if ring(path, b"")}


def is_dead(home: Home, worker: Worker) -> bool:
    """Beyond doubt."""
    pipe = home.workers / worker.id
    if worker.node and not (worker.host == socket.gethostname() and pipe.exists()):
        return False
    return not ring(pipe, b"")


def is_present(home: Home, worker: Worker) -> bool:
    return not is_dead(home, worker) and not (worker.node and worker.is_frozen)


def has_server(home: Home, workers: Iterable[Worker]) -> bool:
    """Whether one is firing slots."""
    return any(each.role is Role.SERVE and not each.is_draining and _is_at_work(home, each) for each in workers)


def is_draining(home: Home, workers: Collection[Worker]) -> bool:
    """Whether the only servers are ones that finish the runs in hand, and start no more."""
    servers = [each for each in workers if each.role is Role.SERVE and _is_at_work(home, each)]
    return bool(servers) and all(each.is_draining for each in servers)


def takers(home: Home, workers: Iterable[Worker], label: str | None) -> list[Worker]:
    """Those that would start a run of a task with this `runs_on`."""
    return [each for each in workers if each.takes(label) and _is_at_work(home, each)]


def forget(home: Home, worker: Worker) -> None:
    # One that was only frozen or cut off still needs its pipe.
    if is_dead(home, worker):
        (home.workers / worker.id).unlink(missing_ok=True)


def _is_at_work(home: Home, worker: Worker) -> bool:
    return not worker.is_frozen and not is_dead(home, worker)


def ring(path: Path, signal: bytes = b"!") -> bool:
    """Write to a named pipe, without waiting. Whether anyone holds it open."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        return error.errno not in (errno.ENXIO, errno.ENOENT)
    with suppress(BlockingIOError, BrokenPipeError):
        os.write(descriptor, signal)
    os.close(descriptor)
    return True
