"""What a store needs of its database."""

from contextlib import AbstractContextManager
from datetime import datetime
from typing import Literal, Protocol

from sqlalchemy import Connection, Engine

Mode = Literal["read", "write", "beside"]


class Backend(Protocol):
    engine: Engine
    place: str
    """In words, with no password."""

    def begin(self, mode: Mode) -> AbstractContextManager[tuple[Connection, datetime]]:
        """A transaction, and the time once it has its turn. The database's faults are raised as the store's."""

    def clock(self) -> datetime: ...
