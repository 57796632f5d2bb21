"""Reaches the owner's logins to MCP servers from a runner, which has no store, by way of its worker."""

import pickle
import threading
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle

from remit.runner.job import LoginChannel, LoginQuery


class RemoteLogins:
    """A `LoginStore` that asks the worker, from any thread.

    It has a connection of its own, since whatever arrives on the runner's usual one is taken for a cancel.
    """

    def __init__(self, worker: Connection) -> None:
        self._channel, workers_end = Pipe()
        self._lock = threading.Lock()
        with workers_end:
            worker.send_bytes(pickle.dumps(LoginChannel()))
            send_handle(worker, workers_end.fileno(), None)

    def get(self, server: str) -> str | None:
        login = self._ask(LoginQuery(server))
        return login if isinstance(login, str) else None

    def swap(self, server: str, expected: str, login: str) -> bool:
        return self._ask(LoginQuery(server, (expected, login))) is True

    def _ask(self, query: LoginQuery) -> object:
        with self._lock:
            self._channel.send(query)
            answer = self._channel.recv()
        if isinstance(answer, OSError):
            raise answer
        return answer
