"""Spares each test the making of a store, and the compiling of its statements."""

import tempfile
from functools import cache
from pathlib import Path

from sqlalchemy import Engine, event
from sqlalchemy.util import LRUCache

from remit.store import Store


def place_new_store(path):
    """A copy of one that the migrations made, whose first owner is `owner`."""
    path.touch(mode=0o600, exist_ok=False)
    path.write_bytes(_new_store())


@cache
def _new_store():
    with tempfile.TemporaryDirectory() as folder:
        Store(path := Path(folder, "remit.db"), "owner").close()
        return path.read_bytes()


def share_compiled_statements():
    """SQLAlchemy keeps them for each engine and its dialect, which suits a process that opens one store."""
    dialects, compiled = {}, LRUCache(2000)

    @event.listens_for(Engine, "engine_connect")
    def share(connection):
        if connection.dialect.name == "sqlite":
            connection.dialect = dialects.setdefault(connection.dialect.driver, connection.dialect)
            connection.execution_options(compiled_cache=compiled)
