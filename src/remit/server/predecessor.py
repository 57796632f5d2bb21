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

VARIABLE = "REMIT_HANDOVER"


class Predecessor:
    def __init__(self, link: int, lifeline: int, port: tuple[int, str, int | None] | None, **_: Any) -> None:
        """`port` is the descriptor of its listening socket, with the host and port that it was asked to listen on."""
        for descriptor in (link, lifeline, *(port[:1] if port else ())):
            os.set_inheritable(descriptor, False)
        self._link = socket.socket(fileno=link)
        self.lifeline = lifeline
        """A socket to the first server's process, by which each learns that the other has ended."""
        self.port = port
        self.was_hung_up = False
        """A restart was asked for before this server was ready for one."""
        signal.signal(signal.SIGHUP, lambda *_: setattr(self, "was_hung_up", True))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])
        threading.Thread(target=self._die_with_first, name="lifeline", daemon=True).start()

    def ask_for_store(self) -> None:
        """Returns once it has closed the store, or has gone."""
        self._say(word="leave-store")
        with suppress(OSError):
            self._link.recv(1)

    def say_serving(self) -> None:
        self._say(word="serving", waiter=[sys.executable, "-I", "-S", waiter.__file__])

    def say_failed(self, why: str) -> None:
        self._say(word="failed", why=why)

    def say_stopped(self) -> None:
        with suppress(OSError):
            os.write(self.lifeline, waiter.STOPPED)

    def _say(self, **message: object) -> None:
        with suppress(OSError):
            self._link.sendall(f"{json.dumps(message)}\n".encode())

    def _die_with_first(self) -> None:
        """Whoever kills that process means to kill the server, and may start another on its port."""
        with suppress(OSError):
            os.read(self.lifeline, 1)
        os._exit(1)


@cache
def predecessor() -> Predecessor | None:
    """None for a server that a person or a service manager started."""
    return Predecessor(**json.loads(given)) if (given := os.environ.pop(VARIABLE, None)) else None
