"""Opens the store, on SQLite or on PostgreSQL, and begins its transactions."""

import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from remit.home import Home
from remit.model.errors import Refused
from remit.model.rules.gate import SLOT_LEAD
from remit.runfiles.backup.swap import roll_back_swap
from remit.runfiles.locks import lock_home_shared
from remit.store.backend import Backend, TransactionMode
from remit.store.errors import StoreUnavailable, translate_sqlite_errors
from remit.store.identity import StoreReplaced, get_file_identity
from remit.store.sqlite import Sqlite
from remit.store.sqlite_copies import copy_store
from remit.store.transaction import Transaction
from remit.worker_wakeup import wake_workers

if TYPE_CHECKING:
    from remit.store.run_files import RunFiles

Clock = Callable[[], datetime]


class Store:
    """An open store. All reading and writing goes through `read`, `write` or `write_concurrently`."""

    def __init__(
        self,
        path: Path,
        first_owner: str,
        *,
        url: str | None = None,
        clock: Clock | None = None,
        thorough: bool = False,
        upgrade: bool = False,
    ) -> None:
        """Open the store, creating it if there is none: in PostgreSQL at `url`, or else in the file at `path`.

        `thorough` checks a file for damage however large it is. With no `clock`, the database's is used. A file of an
        older format is always upgraded, and a shared store only with `upgrade`.
        """
        self.is_shared = bool(url)
        self._path = path
        self._home = Home(path.parent)
        self._given_clock = clock
        self._release_home_lock = weakref.finalize(self, os.close, lock_home_shared(self._home))
        self._lock_file = self._home.lock_file
        self._lock_identity, self._is_handed_over = get_file_identity(self._lock_file), False
        try:
            roll_back_swap(self._home)
            self.backend, self._transaction_class = (
                _open_postgres(url, first_owner, upgrade)
                if url
                else (Sqlite(path, first_owner, thorough=thorough), Transaction)
            )
        except BaseException:
            self._release_home_lock()
            raise
        self.clock = clock or self.backend.clock
        self.location = self.backend.location

    @property
    def run_files(self) -> "RunFiles":
        """Access to runs' files, for use outside any transaction."""
        from remit.store.run_files import LocalRunFiles

        if not self.is_shared:
            return LocalRunFiles(self._home)
        from remit.store.shared_run_files import SharedRunFiles

        return SharedRunFiles(self._home, self.read, self.write_concurrently)

    def read(self) -> AbstractContextManager[Transaction]:
        """Begin a read-only transaction: one consistent view, which blocks no writer."""
        return self._transaction("read")

    def write(self, as_of: datetime | None = None) -> AbstractContextManager[Transaction]:
        """Begin a transaction under the store's write lock, so that what it reads stays true until it commits.

        `as_of` becomes the transaction's time, if it is at most `SLOT_LEAD` in the future.
        """
        return self._transaction("write", as_of)

    def write_concurrently(self) -> AbstractContextManager[Transaction]:
        """Begin a transaction for writes that no rule depends on, such as the contents of files.

        In a shared store it does not take the write lock, so it neither waits for other writers nor blocks them.
        """
        return self._transaction("concurrent")

    def copy_to(self, target: Path) -> None:
        """Copy a SQLite store to the file `target`. Raises OSError if the copy cannot be written."""
        with translate_sqlite_errors(self._path):
            copy_store(self._path, target)

    def close(self) -> None:
        self.backend.engine.dispose()
        self._release_home_lock()

    def close_for_handover(self) -> None:
        """Close the store and refuse all further use, so that a newer Remit may change its format."""
        self._is_handed_over = True
        self.close()

    @contextmanager
    def _transaction(self, mode: TransactionMode, as_of: datetime | None = None) -> Iterator[Transaction]:
        if self._is_handed_over:
            raise StoreUnavailable(f"This process has left the store {self.location} to a newer Remit.")
        if get_file_identity(self._lock_file) != self._lock_identity:
            raise StoreReplaced(str(self._home.root))
        with self.backend.begin(mode) as (connection, now):
            now = self._given_clock() if self._given_clock else now
            if as_of and now < as_of <= now + SLOT_LEAD:
                now = as_of
            yield (tx := self._transaction_class(connection, now, self._home))
            if mode != "read":
                tx.prepare_commit()
        if tx.should_wake_workers and not self.is_shared:
            wake_workers(self._home)


def _open_postgres(url: str, first_owner: str, upgrade: bool) -> tuple[Backend, type[Transaction]]:
    """Open a PostgreSQL store, and return it with the class of its transactions."""
    from importlib.util import find_spec

    if not (find_spec("psycopg") and find_spec("procrastinate")):
        raise Refused(
            "REMIT_DATABASE_URL is set, but Remit was installed without its `postgres` extra. "
            "Install it again with that, as in: pipx install --force '.[postgres]'",
            code="store-unavailable",
        )
    from remit.store.postgres import Postgres
    from remit.store.postgres_setup import create_or_upgrade
    from remit.store.shared_transaction import SharedTransaction

    database = Postgres(url)
    try:
        create_or_upgrade(database, first_owner, upgrade=upgrade)
    except BaseException:
        database.engine.dispose()
        raise
    return database, SharedTransaction
