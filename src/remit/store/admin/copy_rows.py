"""Copies a SQLite store's rows into PostgreSQL as they are stored, and checks the copy."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Table, TypeDecorator, exists, func, select

from remit.model.limits import MIB
from remit.model.outcome import Status
from remit.model.text.storable import make_storable
from remit.store.collections.cluster_settings import ClusterSetting, ClusterSettingQueries
from remit.store.database import Store
from remit.store.errors import translate_sqlite_errors
from remit.store.postgres_driver import get_driver
from remit.store.schema import attempts, marks, metadata, nodes, owners, runs, workers
from remit.store.shared_transaction import as_shared
from remit.store.sqlite_copies import open_read_only
from remit.store.transaction import Transaction

Row = tuple[Any, ...]
OnProgress = Callable[[int, int], None]

_TABLES = [table for table in metadata.sorted_tables if table not in (marks, nodes, workers)]
"""The tables to copy, parents first. Those left out describe only the processes that are running."""
_COPY_BYTES = 4 * MIB
"""The most to send in one COPY. The driver would hold in memory whatever the server had not taken yet."""
_BATCH_ROWS = 1_000


class TableDigest(NamedTuple):
    """The number of rows in a table, and a digest of them all."""

    rows: int
    digest: str


def find_nonempty_table(store: Store) -> str | None:
    """Return the name of a table that holds more than it would in a new store, if there is one."""
    with store.backend.begin("read") as (connection, _):
        if connection.scalar(select(func.count()).select_from(owners)) != 1:
            return owners.name
        others = (table for table in _TABLES if table is not owners)
        return next((table.name for table in others if connection.scalar(select(exists().select_from(table)))), None)


def clear_for_copy(store: Store, node: str) -> None:
    """Empty the store, and mark it as unfit for use until this node's store has been copied in."""
    with store.backend.begin("write") as (connection, _):
        connection.exec_driver_sql("SET LOCAL lock_timeout = '1min'")
        names = ", ".join(f'"{name}"' for name in (*metadata.tables, "procrastinate_jobs"))
        connection.exec_driver_sql(f"TRUNCATE {names} RESTART IDENTITY CASCADE")
        ClusterSettingQueries(connection).put(ClusterSetting.ARRIVING, node)


def copy_rows(path: Path, store: Store, node: str, on_progress: OnProgress) -> dict[str, TableDigest]:
    """Copy every table, and return the digest of each as it was read.

    Every attempt becomes this node's, as this node has the files to undo it.
    """
    copied: dict[str, TableDigest] = {}
    with translate_sqlite_errors(path), open_read_only(path) as source:
        total = sum(source.execute(f'SELECT count(*) FROM "{table.name}"').fetchone()[0] for table in _TABLES)
        done = 0
        for table in _TABLES:
            digest, before = hashlib.sha256(), done
            for batch in _iter_batches(_read_rows(source, table, node), digest.update):
                _write_batch(store, table, batch)
                on_progress(done := done + len(batch), total)
            copied[table.name] = TableDigest(done - before, digest.hexdigest())
            _finish_table(store, table)
    return copied


def find_differing_tables(store: Store, copied: dict[str, TableDigest], on_progress: OnProgress) -> list[str]:
    """Read the tables back, and return the names of those that do not match what was copied."""
    done, total, differing = 0, sum(summary.rows for summary in copied.values()), []
    with store.backend.begin("read") as (connection, _):
        connection.exec_driver_sql("SET LOCAL enable_seqscan = on; SET LOCAL statement_timeout = 0")
        for table in _TABLES:
            digest, before = hashlib.sha256(), done
            types = list(map(_get_copy_type, table.c))
            columns = (
                f'"{column.name}"::{"int::" if _has_type(column, Boolean) else ""}{_get_copy_type(column)}'
                for column in table.c
            )
            query = f'SELECT {", ".join(columns)} FROM "{table.name}" ORDER BY {_format_primary_key(table)}'
            with get_driver(connection).cursor().copy(f"COPY ({query}) TO STDOUT (FORMAT BINARY)".encode()) as copy:
                copy.set_types(types)
                for row in copy.rows():
                    digest.update(repr(row).encode())
                    if not (done := done + 1) % _BATCH_ROWS:
                        on_progress(done, total)
            differing += [table.name] if TableDigest(done - before, digest.hexdigest()) != copied[table.name] else []
    return differing


def enqueue_queued_runs(store: Store) -> int:
    """Give each queued run its Procrastinate job, by saving it. Returns how many there were."""
    with store.backend.begin("read") as (connection, _):
        ids = connection.scalars(select(runs.c.id).where(runs.c.status == Status.QUEUED).order_by(runs.c.seq)).all()
    for start in range(0, len(ids), _BATCH_ROWS):
        with store.write() as tx:
            found = tx.runs.get_by_ids(page := ids[start : start + _BATCH_ROWS])
            tx.runs.save([found[run_id] for run_id in page])
    return len(ids)


def withdraw_undo_requests(tx: Transaction) -> None:
    """Withdraw the undo requests that were waiting when a dump was made."""
    for request_id in as_shared(tx).undo_requests.list_ids():
        as_shared(tx).undo_requests.remove(request_id)


def merge_write_ahead_log(path: Path) -> None:
    """Move SQLite's write-ahead log into the main file, so that the one file is the whole store."""
    with translate_sqlite_errors(path), closing(sqlite3.connect(path)) as source:
        source.execute("PRAGMA journal_mode = DELETE")


def _read_rows(source: sqlite3.Connection, table: Table, node: str) -> Iterator[Row]:
    columns = ", ".join(":node" if column is attempts.c.node else f'"{column.name}"' for column in table.c)
    return source.execute(f'SELECT {columns} FROM "{table.name}" ORDER BY {_format_primary_key(table)}', {"node": node})


def _iter_batches(rows: Iterator[Row], digest: Callable[[bytes], None]) -> Iterator[list[Row]]:
    batch, size = [], 0
    for row in rows:
        if b"\\x00" in (encoded := repr(row).encode()):  # SQLite takes a NUL, and PostgreSQL does not
            row = tuple(make_storable(value) if isinstance(value, str) else value for value in row)
            encoded = repr(row).encode()
        digest(encoded)
        batch.append(row)
        if (size := size + len(encoded)) >= _COPY_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _write_batch(store: Store, table: Table, batch: list[Row]) -> None:
    columns = ", ".join(f'"{column.name}"' for column in table.c)
    with (
        store.backend.begin("concurrent") as (connection, _),
        get_driver(connection).cursor().copy(f'COPY "{table.name}" ({columns}) FROM STDIN'.encode()) as copy,
    ):
        for row in batch:
            copy.write_row(row)


def _finish_table(store: Store, table: Table) -> None:
    """Set the table's sequence past the copied rows, and update the planner's statistics."""
    with store.backend.begin("concurrent") as (connection, _):
        if (counter := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, counter.name)
            connection.execute(select(func.setval(sequence, func.coalesce(func.max(counter), 0) + 1, False)))
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = '1min'; ANALYZE \"{table.name}\"")


def _format_primary_key(table: Table) -> str:
    return ", ".join(f'"{table.name}"."{column.name}"' for column in table.primary_key)


def _get_copy_type(column: Column[Any]) -> str:
    """Return the PostgreSQL type that gives a value of this column as SQLite does."""
    if _has_type(column, BigInteger, Integer, Boolean):
        return "int8"
    return "float8" if _has_type(column, Double) else "text"


def _has_type(column: Column[Any], *types: type) -> bool:
    return isinstance(column.type.impl_instance if isinstance(column.type, TypeDecorator) else column.type, types)
