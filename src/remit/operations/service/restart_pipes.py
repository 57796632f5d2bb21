"""Each server holds a named pipe open, by which a command asks it to restart without opening the store."""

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
    def __init__(self, home: Home, role: str) -> None:
        home.restarts.mkdir(mode=0o700, exist_ok=True)
        for left in home.restarts.glob("[!.]*"):
            if not write_fifo(left.with_suffix(""), b""):
                left.unlink(missing_ok=True)
        self._id = new_id()
        self._path = home.restarts / f".{self._id}"
        os.mkfifo(self._path, 0o600)
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_NONBLOCK)
        self.rename(role)

    def wait(self, seconds: float) -> bytes:
        """What has been asked for, if anything."""
        poll = select.poll()
        poll.register(self._descriptor, select.POLLIN)
        return os.read(self._descriptor, 65536) if poll.poll(seconds * 1000) else b""

    def request(self) -> None:
        self._write(RESTART)

    def wake(self) -> None:
        self._write(_WAKE)

    def rename(self, state: str) -> None:
        with suppress(OSError):  # it has been withdrawn, or the home has gone
            self._path = self._path.rename(self._path.with_name(f"{state}-{self._id}"))

    def report(self, failure: str) -> None:
        with suppress(OSError):
            _failure_file(self._path).write_text(failure, encoding="utf-8", errors="replace")

    def withdraw(self) -> None:
        for path in (self._path, _failure_file(self._path)):
            path.unlink(missing_ok=True)

    def close(self) -> None:
        self.withdraw()
        descriptor, self._descriptor = self._descriptor, -1
        os.close(descriptor)

    def _write(self, byte: bytes) -> None:
        with suppress(OSError):
            os.write(self._descriptor, byte)


def servers_in(home: Home, state: str) -> list[Path]:
    """The pipes of the live servers that have this role, or that are `DRAINING`."""
    return [each for each in home.restarts.glob(f"{state}-*") if not each.suffix and is_held(each)]


def able_to_hand_over(home: Home) -> list[Path]:
    return [pipe for role in Role if role.stays for pipe in servers_in(home, role)]


def is_held(pipe: Path) -> bool:
    return write_fifo(pipe, b"")


def ask_to_restart(pipe: Path) -> None:
    _failure_file(pipe).unlink(missing_ok=True)
    write_fifo(pipe, RESTART)


def take_port_from_draining(home: Home) -> None:
    """Has any server that is draining stop listening, so that a new one can."""
    asked = [pipe for pipe in servers_in(home, DRAINING) if write_fifo(pipe, GIVE_UP_PORT)]
    deadline = time.monotonic() + _PORT_SECONDS
    while any(map(is_held, asked)) and time.monotonic() < deadline:
        time.sleep(0.05)


def failure_of(pipe: Path) -> str | None:
    """Why its server could not start a new one."""
    with suppress(FileNotFoundError):
        return _failure_file(pipe).read_text(encoding="utf-8")
    return None


def _failure_file(pipe: Path) -> Path:
    return pipe.with_suffix(".failure")
