"""Inspects a store without creating, upgrading or changing it."""

import time
from pathlib import Path
from typing import NamedTuple

from remit.store.errors import translate_sqlite_errors
from remit.store.schema import VERSION
from remit.store.sqlite import read_version
from remit.store.sqlite_copies import open_read_only

_DURABILITY_SETTINGS = ("fsync", "synchronous_commit")


def get_format_age(path: Path) -> str:
    """Return whether a SQLite store's format is `current`, `older` or `newer`."""
    with translate_sqlite_errors(path):
        return _classify_version(read_version(path, check=False))


def check_integrity(path: Path) -> None:
    """Read all of a SQLite store, and raise `StoreDamaged` if it is damaged."""
    with translate_sqlite_errors(path):
        read_version(path, check=True)


def has_tasks(path: Path) -> bool:
    return _has_rows(path, "tasks")


def has_workers(path: Path) -> bool:
    """Whether a SQLite store has workers on record, or unsettled attempts of dead ones."""
    return _has_rows(path, "workers") or _has_rows(path, "attempts WHERE ended_at IS NULL")


class PostgresInfo(NamedTuple):
    """Facts about a PostgreSQL database and its server."""

    location: str
    version: str
    """PostgreSQL's version."""
    age: str | None
    """Whether the store's format is `current`, `older` or `newer`; None if the database is empty."""
    bytes: int
    clock_ahead: float
    """Seconds by which this machine's clock is ahead of the server's."""
    unsafe: list[str]
    """The settings that are off, without which a commit can be lost."""


def inspect_postgres(url: str) -> PostgresInfo:
    """Connect to the database and describe it. Raises ImportError without the `postgres` extra."""
    from remit.store.postgres import Postgres
    from remit.store.postgres_setup import read_format_version

    database = Postgres(url)
    try:
        with database.begin("read") as (connection, _):
            before = time.time()
            server_time = connection.exec_driver_sql("SELECT clock_timestamp()").scalar_one().timestamp()
            ahead = (before + time.time()) / 2 - server_time
            format_ = read_format_version(connection, database.location)
            size = connection.exec_driver_sql("SELECT pg_database_size(current_database())").scalar_one()
            version, *durability = (
                connection.exec_driver_sql(f"SHOW {name}").scalar_one()
                for name in ("server_version", *_DURABILITY_SETTINGS)
            )
    finally:
        database.engine.dispose()
    unsafe = [name for name, value in zip(_DURABILITY_SETTINGS, durability, strict=True) if value == "off"]
    return PostgresInfo(
        database.location, version.split()[0], format_ and _classify_version(format_), size, ahead, unsafe
    )


def _has_rows(path: Path, rows: str) -> bool:
    with translate_sqlite_errors(path):
        read_version(path, check=False)
        with open_read_only(path) as store:
            return bool(store.execute(f"SELECT 1 FROM {rows} LIMIT 1").fetchone())


def _classify_version(version: str) -> str:
    if version == VERSION:
        return "current"
    from remit.store.migrations import is_known

    return "older" if is_known(version) else "newer"
