"""Answers a runner's queries about the logins to its attempt's MCP servers."""

import threading
from collections.abc import Container
from contextlib import suppress
from multiprocessing.connection import Connection

from remit.model.errors import RemitError
from remit.model.secrets.logins import LoginStore
from remit.runner.job import LoginQuery


def serve_logins(channel: Connection, logins: LoginStore, servers: Container[str]) -> None:
    """Answer on a thread until the runner closes the channel. Only the logins to `servers` are given out."""

    def answer(query: LoginQuery) -> str | bool | OSError | None:
        if query.server not in servers:
            return None
        try:
            return logins.swap(query.server, *query.swap) if query.swap else logins.get(query.server)
        except RemitError as error:
            return OSError(str(error.message))

    def serve() -> None:
        with channel, suppress(EOFError, OSError):
            while True:
                channel.send(answer(channel.recv()))

    threading.Thread(target=serve, name="logins", daemon=True).start()
