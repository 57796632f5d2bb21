"""The store's PostgreSQL backend.

As on SQLite, writers take one lock in turn, so every rule that holds there holds across machines.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, create_engine
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from remit.model.errors import BadInput
from remit.store.backend import TransactionMode
from remit.store.errors import StoreUnavailable
from remit.store.identity import StoreReplaced
from remit.store.postgres_driver import get_driver
from remit.store.sqlite_copies import LOCK_WAIT_SECONDS

DriverConnection = psycopg.Connection[tuple[Any, ...]]

IDLE_WRITER_SECONDS = 10
"""A writer that has the lock and sends nothing for this long is frozen or cut off, and is disconnected."""
_TRANSIENT_ERRORS = (
    psycopg.OperationalError,
    psycopg.errors.IdleInTransactionSessionTimeout,
    psycopg.errors.ReadOnlySqlTransaction,  # a standby, during a failover
)
_WRITE_LOCK = 0x72656D69
_CONNECTION_DEFAULTS = {
    "application_name": "remit",
    "connect_timeout": 10,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}
# Every query is written for an index. A plan that was cached while a table was small must not scan it once it is large.
_SETTINGS = "SET enable_seqscan = off; SET jit = off; SET client_encoding = 'UTF8'; SET lock_timeout = '2s'"
# A table that is made from a dump gets a new object id. A replica and pg_upgrade keep it.
_NOW_AND_TABLE = "SELECT clock_timestamp(), to_regclass('marks')::oid"
_BEGIN: dict[TransactionMode, str] = {
    "read": f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_NOW_AND_TABLE}",
    "concurrent": f"BEGIN ISOLATION LEVEL READ COMMITTED; {_NOW_AND_TABLE}",
    "write": f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({_WRITE_LOCK}); {_NOW_AND_TABLE}",
}
# The server's own idle_in_transaction_session_timeout misses a client that stops in the middle of a batch.
_EVICT = f"""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND objid = {_WRITE_LOCK} AND granted AND datname = current_database()
    AND wait_event_type = 'Client' AND state_change < clock_timestamp() - interval '{IDLE_WRITER_SECONDS} s'
"""


class Postgres:
    """A `Backend` on a PostgreSQL database, with a pool of connections."""

    def __init__(self, url: str) -> None:
        self._parameters: dict[str, Any] = _CONNECTION_DEFAULTS | _parse_url(url)
        self.location = _describe_location(self._parameters)
        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=self.connect,
            isolation_level="AUTOCOMMIT",  # so that the store can say what kind of transaction it wants
            pool_size=3,
            max_overflow=12,
            pool_use_lifo=True,
            use_native_hstore=False,
        )
        self._last_reading = datetime.now(UTC), time.monotonic()
        self._table_oid: int | None = None

    def connect(self) -> DriverConnection:
        """Open a connection that is not part of the pool."""
        try:
            driver = psycopg.connect(autocommit=True, **self._parameters)
        except psycopg.ProgrammingError as error:
            raise BadInput(f"REMIT_DATABASE_URL has a parameter to correct: {error}.") from error
        driver.execute(_SETTINGS, prepare=False)
        return driver

    def clock(self) -> datetime:
        """Return the database's time: its reading in the last transaction, plus the time since."""
        reading, read_at = self._last_reading
        return reading + timedelta(seconds=time.monotonic() - read_at)

    @contextmanager
    def begin(self, mode: TransactionMode) -> Iterator[tuple[Connection, datetime]]:
        with self.translate_errors():
            connection, now, table_oid = self._begin_with_retries(mode)
            self._last_reading = now, time.monotonic()
            with _release_on_exit(connection):
                self._table_oid = self._table_oid or table_oid
                if table_oid != self._table_oid:
                    raise StoreReplaced(self.location)
                yield connection, now
                get_driver(connection).commit()

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Raise the driver's errors as `StoreUnavailable` or `BadInput`. Any other error passes through."""
        try:
            yield
        except PoolTimeout as error:
            raise StoreUnavailable(f"The store {self.location} is too busy to be used just now.") from error
        except (DBAPIError, psycopg.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            detail = " ".join(str(cause).partition("\n")[0].split()).rstrip(".")
            if isinstance(cause, psycopg.DataError):
                raise BadInput(f"The store cannot take that value: {detail[:200]}.") from error
            if isinstance(cause, psycopg.errors.InsufficientPrivilege):
                raise StoreUnavailable(
                    f"The store {self.location} refused: {detail}. Make this role its owner."
                ) from error
            if isinstance(cause, psycopg.errors.ReadOnlySqlTransaction):
                self.engine.dispose()  # or the pool would stay on the standby after its name moved to the primary
            if isinstance(cause, _TRANSIENT_ERRORS):
                raise StoreUnavailable(f"The store {self.location} cannot be used just now: {detail}.") from error
            raise

    def _begin_with_retries(self, mode: TransactionMode) -> tuple[Connection, datetime, int | None]:
        """Begin a transaction, and return its connection, the time, and the object id of the `marks` table.

        While it waits for the write lock, it disconnects a holder that has gone idle.
        """
        deadline, is_stale = time.monotonic() + LOCK_WAIT_SECONDS, False
        while True:
            connection = self.engine.connect()
            driver = get_driver(connection)
            try:
                [(now, table_oid)] = driver.execute(_BEGIN[mode].encode(), prepare=False).set_result(-1).fetchall()
                return connection, now.astimezone(UTC), table_oid
            except psycopg.errors.LockNotAvailable:
                with _release_on_exit(connection):
                    driver.rollback()
                    driver.execute(_EVICT.encode())
                if time.monotonic() > deadline:
                    raise
            except BaseException as error:
                connection.invalidate()
                connection.close()
                if is_stale or not isinstance(error, psycopg.OperationalError):
                    raise
                is_stale = True  # as all of the pool's connections are, after the server has restarted
                self.engine.dispose()


@contextmanager
def _release_on_exit(connection: Connection) -> Iterator[None]:
    """On exit, roll back whatever was not committed, and return the connection to the pool."""
    driver = get_driver(connection)
    try:
        yield
    finally:
        try:
            driver.rollback()
        except psycopg.Error:
            connection.invalidate()
        connection.close()


def _parse_url(url: str) -> dict[str, Any]:
    scheme, _, rest = url.strip().partition("://")
    try:
        # Many people's URLs name a driver, as in postgresql+psycopg.
        if rest and scheme.lower().partition("+")[0] in ("postgresql", "postgres"):
            parameters = conninfo_to_dict(f"postgresql://{rest}")
            # Part of a password that was not encoded would be taken for one of these, and shown in messages.
            if not any("@" in str(parameters.get(key, "")) for key in ("host", "port", "dbname")):
                return dict(parameters)
    except psycopg.ProgrammingError:
        pass  # its message may quote the password
    raise BadInput(
        "REMIT_DATABASE_URL must be an address such as postgresql://remit:PASSWORD@db.example/remit, "
        "with any @ : / or % in the password percent-encoded."
    )


def _describe_location(parameters: dict[str, Any]) -> str:
    """Return the database's address for messages, without its password."""
    user, host, port, name = (parameters.get(key, "") for key in ("user", "host", "port", "dbname"))
    return f"postgresql://{user and f'{user}@'}{host}{port and f':{port}'}/{name}"
