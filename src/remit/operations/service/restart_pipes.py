"""The named pipes through which a command asks a server to restart, without opening the store.

Each server holds one open, named for its role. Another release may be at the other end, so names and bytes are fixed.
"""

import os
import select
import time
from contextlib import suppress
from pathlib import Path

from remit.home import Home
from remit.model.ids import new_id
from remit.model.worker import Role
from remit.worker_wakeup import write_fifo

DRAINING = "draining"
"""Takes the place of the role in a pipe's name, once its server has been told to stop."""
RESTART, GIVE_UP_PORT, _WAKE = b"r", b"p", b"!"
_PORT_SECONDS = 10


class RestartPipe:
    """A server's end of its pipe. Making one first removes the files that dead servers left."""

    def __init__(self, home: Home, role: str) -> None:
        home.restarts.mkdir(mode=0o700, exist_ok=True)
        for leftover in home.restarts.glob("[!.]*"):
            if not write_fifo(leftover.with_suffix(""), b""):
                leftover.unlink(missing_ok=True)
        self._id = new_id()
        self._path = home.restarts / f".{self._id}"
        os.mkfifo(self._path, 0o600)
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_NONBLOCK)
        self.rename(role)

    def wait(self, seconds: float) -> bytes:
        """Wait for requests, and return their bytes. The result is empty if the time ran out."""
        poll = select.poll()
        poll.register(self._descriptor, select.POLLIN)
        return os.read(self._descriptor, 65536) if poll.poll(seconds * 1000) else b""

    def request(self) -> None:
        self._write(RESTART)

    def wake(self) -> None:
        """Make `wait` return, without asking for anything."""
        self._write(_WAKE)

    def rename(self, state: str) -> None:
        """Put a role, or `DRAINING`, in the pipe's name."""
        with suppress(OSError):  # it has been withdrawn, or the home has gone
            self._path = self._path.rename(self._path.with_name(f"{state}-{self._id}"))

    def report(self, failure: str) -> None:
        """Record why a new server did not start, for the command that asked for the restart."""
        with suppress(OSError):
            _failure_file(self._path).write_text(failure, encoding="utf-8", errors="replace")

    def withdraw(self) -> None:
        """Remove the pipe's name, which tells a waiting command that this server has handed over or let go."""
        for path in (self._path, _failure_file(self._path)):
            path.unlink(missing_ok=True)

    def close(self) -> None:
        self.withdraw()
        descriptor, self._descriptor = self._descriptor, -1
        os.close(descriptor)

    def _write(self, byte: bytes) -> None:
        with suppress(OSError):
            os.write(self._descriptor, byte)


def list_server_pipes(home: Home, state: str) -> list[Path]:
    """List the pipes of the live servers that have this role, or that are `DRAINING`."""
    return [pipe for pipe in home.restarts.glob(f"{state}-*") if not pipe.suffix and is_held(pipe)]


def list_restartable(home: Home) -> list[Path]:
    """List the pipes of the servers and workers that can be asked to restart."""
    return [pipe for role in Role if role.is_long_lived for pipe in list_server_pipes(home, role)]


def is_held(pipe: Path) -> bool:
    """Tell whether a live server has the pipe open."""
    return write_fifo(pipe, b"")


def ask_to_restart(pipe: Path) -> None:
    _failure_file(pipe).unlink(missing_ok=True)
    write_fifo(pipe, RESTART)


def take_port_from_draining(home: Home) -> None:
    """Have any server that is draining stop listening, so that a new one can."""
    asked = [pipe for pipe in list_server_pipes(home, DRAINING) if write_fifo(pipe, GIVE_UP_PORT)]
    deadline = time.monotonic() + _PORT_SECONDS
    while any(map(is_held, asked)) and time.monotonic() < deadline:
        time.sleep(0.05)


def read_failure(pipe: Path) -> str | None:
    """Return why the pipe's server could not start a new one, if it has reported that."""
    with suppress(FileNotFoundError):
        return _failure_file(pipe).read_text(encoding="utf-8")
    return None


def _failure_file(pipe: Path) -> Path:
    return pipe.with_suffix(".failure")
