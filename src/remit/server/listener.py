"""Runs uvicorn on a socket that is already listening."""

import asyncio
import logging
import math
import socket
import time
from types import FrameType
from typing import Any

import uvicorn

from remit.http.service import Service
from remit.server.app import Application
from remit.server.connections import ACCEPTED_AT_ONCE, LimitedConnection
from remit.server.json_log import event

log = logging.getLogger(__name__)

_CLOSING_SECONDS = 3
_BACKLOG = 2048
_TURNS_TO_CONNECT = 10
"""More turns of the event loop than asyncio takes to tell uvicorn of a connection that it has accepted."""
_QUIET_SECONDS = 600
"""The least time between two warnings that connections cannot be accepted."""


class HttpServer(uvicorn.Server):
    """The uvicorn server of the HTTP process, set up with Remit's application and its limits on connections."""

    def __init__(self, service: Service, *, scheduling: bool = True, idle_seconds: float = math.inf) -> None:
        """`scheduling` says whether the parent process is meant to run a scheduler, which /healthz then checks.

        The server stops by itself once it has not been used for `idle_seconds`.
        """
        options = uvicorn.Config(
            Application(service, scheduling=scheduling),
            http=LimitedConnection,
            backlog=ACCEPTED_AT_ONCE,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_CLOSING_SECONDS,
        )
        super().__init__(options)
        self._service = service
        self._warned_at = -math.inf
        self._idle_seconds = idle_seconds
        self._used_at, self._requests_seen = time.monotonic(), 0

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().set_exception_handler(self._handle_loop_error)
        self._listening = sockets or []
        await self._start_accepting()

    async def _start_accepting(self) -> None:
        await super().startup([listening.dup() for listening in self._listening])  # asyncio closes what it is given
        # asyncio has one number for how many it accepts at once and how many the kernel keeps waiting.
        for listening in self._listening:
            listening.listen(_BACKLOG)

    async def on_tick(self, counter: int) -> bool:
        if self._is_in_use():
            self._used_at, self._requests_seen = time.monotonic(), self.server_state.total_requests
        elif time.monotonic() - self._used_at >= self._idle_seconds and await self._stop_accepting_if_unused():
            return True
        return await super().on_tick(counter)

    def _is_in_use(self) -> bool:
        state = self.server_state
        has_answered = state.total_requests != self._requests_seen
        return bool(state.connections or state.tasks) or has_answered or self._service.has_state

    async def _stop_accepting_if_unused(self) -> bool:
        """Leave new connections waiting for the next HTTP process, unless one turns out to have been accepted."""
        for server in self.servers:
            for listening in server.sockets:
                asyncio.get_running_loop().remove_reader(listening)
        for _ in range(_TURNS_TO_CONNECT):
            await asyncio.sleep(0)
        if not self._is_in_use():
            return True
        for server in self.servers:
            server.close()
        await self._start_accepting()
        return False

    def _handle_loop_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """Log a failed accept briefly and seldom. asyncio retries it, and would log a traceback each time."""
        if "socket" not in context or not isinstance(error := context.get("exception"), OSError):
            loop.default_exception_handler(context)
        elif time.monotonic() - self._warned_at > _QUIET_SECONDS:
            self._warned_at = time.monotonic()
            log.warning("New connections have to wait: %s.", error.strerror, extra=event("http"))

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.stop()

    def stop(self) -> None:
        """Begin a graceful shutdown. This may be called from any thread."""
        self._service.is_closing = self.should_exit = True
