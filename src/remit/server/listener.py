"""uvicorn, on a socket that is already open."""

from types import FrameType

import uvicorn

from remit.http.service import Service
from remit.server.app import Application
from remit.server.connections import Connection

_CLOSING_SECONDS = 3


class Listener(uvicorn.Server):
    def __init__(self, service: Service, *, scheduling: bool = True) -> None:
        """`scheduling`: its server is meant to have a scheduler."""
        options = uvicorn.Config(
            Application(service, scheduling=scheduling),
            http=Connection,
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

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.stop()

    def stop(self) -> None:
        """From any thread."""
        self._service.is_closing = self.should_exit = True
