"""The interface that `Store` needs of a database, which `Sqlite` and `Postgres` implement."""

from contextlib import AbstractContextManager
from datetime import datetime
from typing import Literal, Protocol

from sqlalchemy import Connection, Engine

TransactionMode = Literal["read", "write", "concurrent"]
"""The kind of transaction, as begun by `Store.read`, `Store.write` and `Store.write_concurrently`."""


class Backend(Protocol):
    """A database that can begin transactions and tell the time."""

    engine: Engine
    location: str
    """Where the database is, for messages. It never includes a password."""

    def begin(self, mode: TransactionMode) -> AbstractContextManager[tuple[Connection, datetime]]:
        """Begin a transaction, and yield its connection and the time once it has any lock that it needs.

        The database's errors are raised as the store's.
        """

    def clock(self) -> datetime: ...
