"""Reads the store that a restore replaces, and never changes it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

from sqlalchemy import NullPool, create_engine

from remit.home import Home
from remit.model.errors import Refused
from remit.store.database import Store
from remit.store.schema import VERSION
from remit.store.sqlite import read_version
from remit.store.sqlite_copies import connect_to_read, copy_store
from remit.store.transaction import Transaction

_IDENTITY = "SELECT pg_postmaster_start_time(), current_database()"


@contextmanager
def read_old_sqlite(path: Path, scratch: Path, now: datetime) -> Iterator[Transaction]:
    """Open a SQLite store for reading.

    A store of an older format is read from an upgraded copy in `scratch`, a folder that this creates.
    """
    if read_version(path, check=False) != VERSION:
        scratch.mkdir(mode=0o700)
        copy_store(path, copy := Home(scratch).database)
        with closing(Store(copy, "", clock=lambda: now)) as store, store.read() as tx:
            yield tx
        return
    with create_engine("sqlite://", creator=lambda: connect_to_read(path), poolclass=NullPool).connect() as connection:
        yield Transaction(connection, now, Home(path.parent))


@contextmanager
def read_old_postgres(url: str, restored: Transaction) -> Iterator[Transaction]:
    """Open a PostgreSQL store for reading. Refuses one that is not of this format, or is the restored one itself."""
    from remit.store.postgres import Postgres
    from remit.store.postgres_setup import read_format_version

    database = Postgres(url)
    try:
        with database.begin("read") as (connection, _):
            if connection.exec_driver_sql(_IDENTITY).one() == restored._connection.exec_driver_sql(_IDENTITY).one():
                raise Refused(f"{database.location} is the restored database, not the old one.", code="same-store")
            if read_format_version(connection, database.location) != VERSION:
                raise Refused(f"{database.location} is empty, or is not of this Remit's format.", code="wrong-format")
            yield Transaction(connection, restored.now, restored.home)
    finally:
        database.engine.dispose()
