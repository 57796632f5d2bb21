"""Holds a server's listening socket, and starts the HTTP process when the first connection arrives.

HTTP has a process of its own so that no request can take the scheduler's time. It starts late, and exits when it
goes unused, so that a server that nobody calls does not pay for it. Meanwhile connections wait on the socket.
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
from remit.config.live import export_fallback_config
from remit.home import Home
from remit.model.advice import Command, next_step
from remit.model.errors import Refused
from remit.server.json_log import event
from remit.server.predecessor import get_predecessor
from remit.server_address import DEFAULT_PORT, advertise_url, find_server_url
from remit.wakeup_pipe import WakeupPipe

log = logging.getLogger(__name__)

IDLE_SECONDS = 300.0
"""How long the HTTP process stays without being used."""
_BACKLOG = 1024
_TRIES, _TRY_SECONDS = 10, 0.05
"""A server that has just been killed takes a moment to let go of its port."""
_RESTART_SECONDS = 2
"""The pause after the HTTP process has died, before a connection may start it again."""
_EXIT_SECONDS = 6
"""How long the HTTP process has to exit before it is killed."""
_STOPPED_RESPONSE = (
    b"HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Type: application/json\r\n\r\n"
    b'{"error": {"code": "unavailable", "message": "The HTTP server has stopped. Its log says why."}}'
)


class ListeningSocket(NamedTuple):
    """The descriptor of a listening socket, with the host and port that were asked for."""

    descriptor: int
    host: str
    wanted: int | None


@contextmanager
def serve_http_on_demand(
    home: Home, config: Config, port: int | None, *, scheduling: bool, inherited: ListeningSocket | None = None
) -> Iterator[tuple[str, ListeningSocket]]:
    """Listen for HTTP for the length of the block, and yield the server's URL and its socket.

    `port` overrides the config's. `inherited` is the socket of the server that this one takes over from.
    """
    api, wanted = config.api, config.api.port if port is None else port
    adopted = inherited and _adopt_socket(inherited, api.host, wanted)
    with adopted or _open_socket(home, api.host, wanted) as listening:
        url = api.url_at(listening.getsockname()[1])
        role = "scheduling" if scheduling else "listening"
        launcher = _HttpLauncher(listening, home, url, config.log.format, role, str(IDLE_SECONDS))
        with advertise_url(home, url):
            launcher.start()
            try:
                yield url, ListeningSocket(listening.fileno(), api.host, wanted)
            finally:
                launcher.close()


def _adopt_socket(inherited: ListeningSocket, host: str, wanted: int | None) -> socket.socket | None:
    """Take over a predecessor's socket, or close it and return None if the config names another port."""
    listening = socket.socket(fileno=inherited.descriptor)
    number = DEFAULT_PORT if wanted is None else wanted
    is_same_port = wanted == inherited.wanted or number == listening.getsockname()[1]
    if is_same_port and host == inherited.host:
        return listening
    listening.close()
    if is_same_port:
        raise Refused("A new `host` under [api] needs the port to be free. Stop the server, and start it again.")
    return None


def _open_socket(home: Home, host: str, port: int | None) -> socket.socket:
    """Open a listening socket. With no `port`, use the default one or, if that is taken, any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    wanted = DEFAULT_PORT if port is None else port
    for tries_left in reversed(range(_TRIES)):
        try:
            return socket.create_server((host, wanted), family=family, backlog=_BACKLOG)
        except OSError as error:
            if error.errno != errno.EADDRINUSE or not (tries_left or port is None):
                why = (error.strerror or str(error)).partition(" (while")[0]
                problem = f"Remit cannot listen on {host}, port {wanted}: {why}."
                if error.errno == errno.EADDRINUSE and not get_predecessor() and (url := find_server_url(home)):
                    problem += f" This home already has a server, at {url}."
                raise Refused(problem, code="cannot-listen") from error
            time.sleep(_TRY_SECONDS)
    # No port was asked for, and another program on the usual one must not keep tasks from running.
    hint = next_step("To choose one", Command("serve", options="--port N"))
    message = "Port %s is in use, so this server takes another. " + hint
    log.warning(message, DEFAULT_PORT, extra=event("port-taken"))
    return _open_socket(home, host, 0)


class _HttpLauncher(threading.Thread):
    """The thread that starts the HTTP process when a connection is waiting, and again after the process has gone."""

    def __init__(self, listening: socket.socket, home: Home, *arguments: str) -> None:
        super().__init__(name="http-launcher", daemon=True)
        self._socket = listening
        self._home = home
        export_fallback_config(home)  # which notes the file as it is now, in case it is invalid by the first request
        self._command = [sys.executable, "-P", "-m", "remit.server", str(listening.fileno()), *arguments]
        self._closing = WakeupPipe()

    def run(self) -> None:
        while self._wait_for(self._socket):
            try:
                why = self._run_http_process()
            except OSError as error:
                why = error.strerror
            if why:
                stopped = "The HTTP server has stopped (%s). The next request starts it again."
                log.warning(stopped, why, extra=event("http-stopped"))
                self._refuse_waiting_connections()
                select.select([self._closing], [], [], _RESTART_SECONDS)

    def close(self) -> None:
        self._closing.wake()
        self.join()
        self._closing.close()

    def _wait_for(self, source: socket.socket) -> bool:
        """Wait until the socket is readable. False if the launcher has been told to close."""
        closing = self._closing.fileno()
        return closing not in select.select([source.fileno(), closing], [], [])[0]

    def _refuse_waiting_connections(self) -> None:
        """Answer the waiting connections with 503. If the HTTP process cannot start, they would wait for ever."""
        self._socket.setblocking(False)
        with suppress(OSError):
            for _ in range(_BACKLOG):
                with self._socket.accept()[0] as client, suppress(OSError):
                    client.setblocking(False)
                    client.recv(65536)  # or closing would reset the connection before the answer is read
                    client.send(_STOPPED_RESPONSE)

    def _run_http_process(self) -> str | None:
        """Run the HTTP process until it exits or the launcher closes. Returns its exit status in words if it failed."""
        own_end, child_end = socket.socketpair()
        with own_end:
            with child_end:
                # Each process sees the end of the socket when the other dies, however that happens.
                server = subprocess.Popen(
                    self._command,
                    env=os.environ | export_fallback_config(self._home),
                    stdin=child_end.fileno(),
                    stdout=subprocess.DEVNULL,
                    pass_fds=[self._socket.fileno()],
                    start_new_session=True,
                )
            has_exited = self._wait_for(own_end)
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(_EXIT_SECONDS)
            server.kill()
            status = server.wait()
        export_fallback_config(self._home)  # or the next would fall back on an older config than this one had
        return f"exit status {status}" if has_exited and status else None
