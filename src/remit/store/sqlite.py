"""The store's SQLite backend: creating, checking and upgrading the file, and beginning transactions on it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event
from sqlalchemy.exc import DBAPIError

from remit.home import Home
from remit.model.limits import MIB
from remit.model.people import Person
from remit.runfiles.locks import folder_lock
from remit.runfiles.reserve import draw_on_reserve
from remit.server_address import find_server_url
from remit.store.backend import TransactionMode
from remit.store.collections.people import OwnerQueries
from remit.store.errors import StoreDamaged, store_too_new_error, translate_sqlite_errors
from remit.store.handover_files import HandoverFiles
from remit.store.identity import StoreInOlderUse, StoreReplaced, get_file_identity
from remit.store.schema import VERSION
from remit.store.sqlite_copies import (
    LOCK_WAIT_SECONDS,
    back_up_before_migration,
    connect_to_read,
    has_no_room_for_index,
    open_read_only,
)
from remit.worker_wakeup import find_live_workers

_CHECKPOINT_PAGES = 3_000
"""Pages between checkpoints: three times the usual.

Each checkpoint stalls a burst of runs, and in a large store it has more pages to sync.
"""
_LOG_BYTES = 16 * MIB
"""The size that the write-ahead log is cut back to, after a long read such as a backup has let it grow."""
ALWAYS_CHECKED_BYTES = 16 * MIB
"""A store up to this size is checked for damage whenever it is opened.

A check reads the whole file, so a larger store gets one only when a server starts, or before a migration.
"""


class Sqlite:
    """A `Backend` on one SQLite file."""

    def __init__(self, path: Path, first_owner: str, *, thorough: bool) -> None:
        self._path = path
        self.location = str(path)
        self.engine = open_database(path, first_owner, thorough=thorough)
        self._file_identity = get_file_identity(path)

    @contextmanager
    def begin(self, mode: TransactionMode) -> Iterator[tuple[Connection, datetime]]:
        self._require_same_file()
        is_disk_low = mode != "read" and draw_on_reserve(self._path.parent).is_full
        with translate_sqlite_errors(self._path), self._connect(mode) as connection, connection.begin():
            if is_disk_low:
                with suppress(sqlite3.OperationalError):  # so that the log is reused, and does not grow
                    connection.connection.cursor().execute("PRAGMA wal_checkpoint(PASSIVE)")
            connection.connection.cursor().execute("BEGIN" if mode == "read" else "BEGIN IMMEDIATE")
            # Read after the wait for the lock, so that time never runs backwards from one writer to the next.
            yield connection, self.clock()

    def clock(self) -> datetime:
        return datetime.now(UTC)

    def _require_same_file(self) -> None:
        """Raise if the file has been replaced.

        SQLite would go on with a deleted file through its old connections, and with the new file through others.
        """
        if get_file_identity(self._path) != self._file_identity:
            raise StoreReplaced(self.location)

    def _connect(self, mode: TransactionMode) -> Connection:
        try:
            return self.engine.connect()
        except DBAPIError as error:
            if mode != "read" or not has_no_room_for_index(error.orig):
                raise
        # The disk is full, so read through a connection that needs no index file. It serves one transaction only,
        # as no connection of this process can write while it lasts, nor one opened meanwhile.
        engine = create_engine("sqlite://", creator=lambda: connect_to_read(self._path), poolclass=NullPool)
        event.listen(engine, "close", lambda *_: self.engine.dispose())
        return engine.connect()


def open_database(path: Path, first_owner: str, *, thorough: bool) -> Engine:
    """Return an engine for the file, after creating, checking or upgrading the file as needed."""
    draw_on_reserve(path.parent)
    with translate_sqlite_errors(path):
        if not path.exists():
            with _lock_and_sync(path.parent):
                if not path.exists():
                    _create(path, first_owner)
        version = read_version(path, check=thorough or path.stat().st_size <= ALWAYS_CHECKED_BYTES)
        if version != VERSION:
            _upgrade(path, version)
    return _make_engine(path)


def _make_engine(path: Path) -> Engine:
    # The driver is told to begin nothing by itself, so that the store can say what kind of transaction it wants.
    arguments = {"isolation_level": None, "timeout": LOCK_WAIT_SECONDS}
    url = URL.create("sqlite", database=str(path))
    # Reuse the last connection. If connections took turns, each one's commit would empty the others' page caches.
    engine = create_engine(url, connect_args=arguments, pool_reset_on_return=None, pool_use_lifo=True)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        for pragma in (
            "journal_mode = WAL",
            "synchronous = FULL",
            "foreign_keys = ON",
            f"wal_autocheckpoint = {_CHECKPOINT_PAGES}",
            f"journal_size_limit = {_LOG_BYTES}",
        ):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def read_version(path: Path, *, check: bool) -> str:
    """Return the store's format version. With `check`, first read the whole file for damage."""
    if path.stat().st_size == 0:
        raise StoreDamaged(path, "the file is empty")
    with open_read_only(path) as connection:
        if check and (verdict := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise StoreDamaged(path, verdict.splitlines()[-1])
        has_version_table = connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").fetchone()
        row = has_version_table and connection.execute("SELECT version_num FROM alembic_version").fetchone()
    if not row:
        raise StoreDamaged(path, "it has no Remit version mark")
    return str(row[0])


def _create(path: Path, first_owner: str) -> None:
    """Create a store under another name and then rename it, so that a store which exists is whole."""
    draft = path.with_name(f"{path.name}.new")
    for leftover in (*path.parent.glob(f"{draft.name}*"), *path.parent.glob(f"{path.name}-???")):
        # A log without its database would be replayed into the new one. It may be wanted, so it is kept.
        leftover.replace(path.with_name(f"orphaned-{leftover.name}"))
    draft.touch(mode=0o600)
    _migrate(draft, first_owner)
    draft.replace(path)


def _upgrade(path: Path, version: str) -> None:
    from remit.store.migrations import is_known

    if not is_known(version):
        raise store_too_new_error(str(path), version)
    with _lock_and_sync(path.parent):
        if read_version(path, check=True) == version:  # unless another process has done it meanwhile
            _require_no_older_remit(path)
            back_up_before_migration(path, version)
            _migrate(path)


def _require_no_older_remit(path: Path) -> None:
    home = Home(path.parent)
    if find_live_workers(home) - set(HandoverFiles(home).list_workers()) or find_server_url(home):
        raise StoreInOlderUse(path)


def _migrate(path: Path, first_owner: str | None = None) -> None:
    from remit.store.migrations import migrate

    engine = _make_engine(path)
    with engine.begin() as connection:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        migrate(connection)
        if first_owner:
            OwnerQueries(connection).add(Person(first_owner, is_admin=True))
    engine.dispose()


@contextmanager
def _lock_and_sync(folder: Path) -> Iterator[None]:
    """Lock the folder, and sync it to disk afterwards."""
    with folder_lock(folder) as descriptor:
        yield
        os.fsync(descriptor)
