"""Holds the port, and starts the HTTP process when somebody first comes to it.

In a process of its own, no request can take the scheduler's time. And a server that nobody calls never pays for one.
"""

import errno
import logging
import os
import select
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from remit.config import Config
from remit.config.live import handed_down
from remit.home import Home
from remit.model.advice import Command, next_step
from remit.model.errors import Refused
from remit.server.json_log import event
from remit.server_address import USUAL_PORT, advertised
from remit.wakeup_pipe import WakeupPipe

log = logging.getLogger(__name__)

_BACKLOG = 1024
_TRIES, _TRY_SECONDS = 10, 0.05
"""A server that has just been killed takes a moment to let go of its port."""
_RESTART_SECONDS = 2
_LEAVING_SECONDS = 6
_STOPPED = (
    b"HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Type: application/json\r\n\r\n"
    b'{"error": {"code": "unavailable", "message": "The HTTP server has stopped. Its log says why."}}'
)


class Port(NamedTuple):
    """A listening socket, with the host and port that were asked for."""

    descriptor: int
    host: str
    wanted: int | None


@contextmanager
def doorway(
    home: Home, config: Config, port: int | None, *, scheduling: bool, inherited: Port | None = None
) -> Iterator[tuple[str, Port]]:
    """Gives the server's address and its port. `inherited` is that of the server that this one takes over from."""
    api, wanted = config.api, config.api.port if port is None else port
    with (inherited and _adopted(inherited, api.host, wanted)) or _listening(api.host, wanted) as listening:
        url = api.url_at(listening.getsockname()[1])
        porter = _HttpLauncher(
            listening, handed_down(home), url, config.log.format, "scheduling" if scheduling else "listening"
        )
        with advertised(home, url):
            porter.start()
            try:
                yield url, Port(listening.fileno(), api.host, wanted)
            finally:
                porter.close()


def _adopted(inherited: Port, host: str, wanted: int | None) -> socket.socket | None:
    """None if the config now names another port."""
    listening = socket.socket(fileno=inherited.descriptor)
    number = USUAL_PORT if wanted is None else wanted
    is_same_port = wanted == inherited.wanted or number == listening.getsockname()[1]
    if is_same_port and host == inherited.host:
        return listening
    listening.close()
    if is_same_port:
        raise Refused("A new `host` under [api] needs the port to be free. Stop the server, and start it again.")
    return None


def _listening(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    wanted = USUAL_PORT if port is None else port
    for tries_left in reversed(range(_TRIES)):
        try:
            return socket.create_server((host, wanted), family=family, backlog=_BACKLOG)
        except OSError as error:
            if error.errno != errno.EADDRINUSE or not (tries_left or port is None):
                why = (error.strerror or str(error)).partition(" (while")[0]
                raise Refused(f"Remit cannot listen on {host}, port {wanted}: {why}.", code="cannot-listen") from error
            time.sleep(_TRY_SECONDS)
    # No port was asked for, and another program on the usual one must not keep tasks from running.
    moved = "Port %s is in use, so this server takes another. " + next_step(
        "To choose one", Command("serve", options="--port N")
    )
    log.warning(moved, USUAL_PORT, extra=event("port-taken"))
    return _listening(host, 0)


class _HttpLauncher(threading.Thread):
    def __init__(self, listening: socket.socket, variables: dict[str, str], *arguments: str) -> None:
        super().__init__(name="porter", daemon=True)
        self._listening = listening
        self._variables = variables
        self._command = [sys.executable, "-P", "-m", "remit.server", str(listening.fileno()), *arguments]
        self._closing = WakeupPipe()

    def run(self) -> None:
        while self._wait_for(self._listening):
            try:
                why = self._keep_server()
            except OSError as error:
                why = error.strerror
            if why:
                stopped = "The HTTP server has stopped (%s). The next request starts it again."
                log.warning(stopped, why, extra=event("http-stopped"))
                self._turn_away_those_waiting()
                select.select([self._closing], [], [], _RESTART_SECONDS)

    def close(self) -> None:
        self._closing.wake()
        self.join()
        self._closing.close()

    def _wait_for(self, source: socket.socket) -> bool:
        """Wait until the socket is readable. False if the launcher has been told to close."""
        closing = self._closing.fileno()
        return closing not in select.select([source.fileno(), closing], [], [])[0]

    def _turn_away_those_waiting(self) -> None:
        """If it cannot start at all, they would wait for ever."""
        self._listening.setblocking(False)
        with suppress(OSError):
            for _ in range(_BACKLOG):
                with self._listening.accept()[0] as caller, suppress(OSError):
                    caller.setblocking(False)
                    caller.recv(65536)  # or closing would reset the connection before the answer is read
                    caller.send(_STOPPED)

    def _keep_server(self) -> str | None:
        """Why it ended, unless we ended it."""
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                # Each sees the end of the socket when the other dies, however that happens.
                server = subprocess.Popen(
                    self._command,
                    env=os.environ | self._variables,
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    pass_fds=[self._listening.fileno()],
                    start_new_session=True,
                )
            is_wanted = self._wait_for(ours)
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(_LEAVING_SECONDS)
            server.kill()
            status = server.wait()
        return f"exit status {status}" if is_wanted else None
