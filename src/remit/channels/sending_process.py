"""Runs a service's library in a child process, which can be ended whatever it is doing, and whose output goes nowhere.

So the library never takes the scheduler's time or stays in its memory. Loading it costs far more than a message does,
so a child waits a moment for the next message to its destination. Jobs go by a socket, which keeps tokens off command
lines.
"""

import atexit
import math
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TypeVar

from remit.channels.port import Result, TryLater
from remit.channels.responses import timeout_failure

Part = TypeVar("Part")

KEEP_SECONDS = 2.0
_MOST_KEPT = 4


def run_in_child(
    destination: Hashable, send: Callable[[Callable[[Part], None]], Result], seconds: float
) -> tuple[list[Part], Result]:
    """Have a child call `send`, and end it after `seconds`. Return the parts that it reported, and its result.

    `send` must be picklable, and is given the function by which it reports each part that has arrived.
    """
    key = destination, frozenset(os.environ.items())  # which names the proxy, and the authorities to trust
    child = _kept.take(key) or _Child()
    parts: list[Part] = []
    deadline = time.monotonic() + seconds
    child.kill_after(seconds)
    try:
        child.connection.send((send, seconds))
        while not isinstance(report := child.connection.recv(), Result):
            parts.append(report)
    except (EOFError, OSError):
        child.close()
        is_late = time.monotonic() >= deadline
        return parts, timeout_failure(seconds) if is_late else TryLater("the process that was sending it stopped.")
    _kept.keep(key, child)
    return parts, report


class _Child:
    """A process that does one job at a time, and exits when its socket closes."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            command, nowhere = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
            self.process = subprocess.Popen(command, stdin=theirs.fileno(), stdout=nowhere, stderr=nowhere)
            self.connection = Connection(ours.detach())
        self._timer: threading.Timer | None = None

    def kill_after(self, seconds: float) -> None:
        self.call_after(seconds, self.process.kill)

    def call_after(self, seconds: float, function: Callable[[], None]) -> None:
        """Set the child's one timer."""
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(seconds, function)
        self._timer.daemon = True
        self._timer.start()

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self.process.kill()
        self.process.wait()
        self.connection.close()


class _KeptChildren:
    """The children that are waiting for a job. Whoever takes one out has it alone."""

    def __init__(self) -> None:
        self._children: dict[Hashable, _Child] = {}
        self._lock = threading.Lock()

    def take(self, key: Hashable) -> _Child | None:
        with self._lock:
            child = self._children.pop(key, None)
        if child and child.process.poll() is not None:
            child.close()
            return None
        return child

    def keep(self, key: Hashable, child: _Child) -> None:
        with self._lock:
            if len(self._children) < _MOST_KEPT and self._children.setdefault(key, child) is child:
                child.call_after(KEEP_SECONDS, lambda: self._close(key))
                return
        child.close()

    def close_all(self) -> None:
        for key in list(self._children):
            self._close(key)

    def _close(self, key: Hashable) -> None:
        if child := self.take(key):
            child.close()


_kept = _KeptChildren()
atexit.register(_kept.close_all)


def _serve_parent() -> None:
    """Be the child. With the parent gone a report raises, so no further part is sent that nobody would record."""
    parent = Connection(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # for any program that a library starts
    with suppress(EOFError):
        while True:
            send, seconds = parent.recv()
            signal.alarm(math.ceil(seconds) + 1)  # in case the parent is killed
            result = send(parent.send)
            signal.alarm(0)
            parent.send(result)


if __name__ == "__main__":
    _serve_parent()
