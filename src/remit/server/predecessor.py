"""A new server's side of a handover: its link to the server that started it.

An older and a newer Remit meet here, so later releases must keep the variable and the messages as they are.
"""

import json
import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from functools import cache
from typing import Any

from remit.server import waiter

HANDOVER_VARIABLE = "REMIT_HANDOVER"
"""The environment variable in which a server gives its successor the arguments of `Predecessor`, as JSON."""


class Predecessor:
    """The server that started this one, as this one sees it: a socket for messages, and its listening socket.

    Making one also starts a thread that ends this process if the first server's process dies.
    """

    def __init__(self, link: int, lifeline: int, port: tuple[int, str, int | None] | None, **_: Any) -> None:
        """`port` is the descriptor of the listening socket, with the host and port that were asked for."""
        for descriptor in (link, lifeline, *(port[:1] if port else ())):
            os.set_inheritable(descriptor, False)
        self._link = socket.socket(fileno=link)
        self.lifeline = lifeline
        """A socket to the first server's process, by which each learns that the other has ended."""
        self.port = port
        self.was_hung_up = False
        """Whether a restart was asked for, by SIGHUP, before this server was ready for one."""
        signal.signal(signal.SIGHUP, lambda *_: setattr(self, "was_hung_up", True))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])
        threading.Thread(target=self._exit_with_first_server, name="lifeline", daemon=True).start()

    def ask_for_store(self) -> None:
        """Ask the predecessor to close the store, and return once it has done so or has gone."""
        self._send(word="leave-store")
        with suppress(OSError):
            self._link.recv(1)

    def report_serving(self) -> None:
        """Tell the predecessor that this server is ready, and which command runs this release's `waiter`."""
        self._send(word="serving", waiter=[sys.executable, "-I", "-S", waiter.__file__])

    def report_failure(self, why: str) -> None:
        self._send(word="failed", why=why)

    def report_stopped(self) -> None:
        """Tell the first server's process that this server has stopped cleanly."""
        with suppress(OSError):
            os.write(self.lifeline, waiter.STOPPED)

    def _send(self, **message: object) -> None:
        with suppress(OSError):
            self._link.sendall(f"{json.dumps(message)}\n".encode())

    def _exit_with_first_server(self) -> None:
        """Exit when the first server's process dies. Whoever killed it meant to kill the server and free its port."""
        with suppress(OSError):
            os.read(self.lifeline, 1)
        os._exit(1)


@cache
def get_predecessor() -> Predecessor | None:
    """Return the server that started this one, or None if a person or a service manager did."""
    return Predecessor(**json.loads(arguments)) if (arguments := os.environ.pop(HANDOVER_VARIABLE, None)) else None
