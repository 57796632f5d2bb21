"""Copying a SQLite store's rows into PostgreSQL as they are stored, and reading them back."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Table, TypeDecorator, exists, func, select

from remit.model.limits import MIB
from remit.model.outcome import Status
from remit.model.text.storable import storable
from remit.store.collections.cluster_settings import Mark, Marks
from remit.store.copies import read_only
from remit.store.database import Store
from remit.store.errors import translated
from remit.store.postgres import driver_of
from remit.store.schema import attempts, marks, metadata, nodes, owners, runs, workers
from remit.store.shared_transaction import shared
from remit.store.transaction import Transaction

Row = tuple[Any, ...]
OnProgress = Callable[[int, int], None]

_TABLES = [table for table in metadata.sorted_tables if table not in (marks, nodes, workers)]
"""Parents first. The rest tell only of the processes that are at work."""
_COPY_BYTES = 4 * MIB
"""To one COPY. The driver would hold in memory whatever the server had not taken yet."""
_PAGE = 1_000


class Copied(NamedTuple):
    rows: int
    digest: str


def what_is_in(store: Store) -> str | None:
    """The name of a table that has more than a new store's."""
    with store.backend.begin("read") as (connection, _):
        if connection.scalar(select(func.count()).select_from(owners)) != 1:
            return owners.name
        others = (table for table in _TABLES if table is not owners)
        return next((table.name for table in others if connection.scalar(select(exists().select_from(table)))), None)


def make_way(store: Store, node: str) -> None:
    """Empty it, and mark it as unfit for use until this node's store has arrived."""
    with store.backend.begin("write") as (connection, _):
        connection.exec_driver_sql("SET LOCAL lock_timeout = '1min'")
        names = ", ".join(f'"{name}"' for name in (*metadata.tables, "procrastinate_jobs"))
        connection.exec_driver_sql(f"TRUNCATE {names} RESTART IDENTITY CASCADE")
        Marks(connection).put(Mark.ARRIVING, node)


def copy_rows(path: Path, store: Store, node: str, on_progress: OnProgress) -> dict[str, Copied]:
    """For each table, what was read. Every attempt becomes this node's, which has the files to undo it."""
    copied: dict[str, Copied] = {}
    with translated(path), read_only(path) as source:
        total = sum(source.execute(f'SELECT count(*) FROM "{table.name}"').fetchone()[0] for table in _TABLES)
        done = 0
        for table in _TABLES:
            digest, before = hashlib.sha256(), done
            for batch in _batches(_rows_in(source, table, node), digest.update):
                _write(store, table, batch)
                on_progress(done := done + len(batch), total)
            copied[table.name] = Copied(done - before, digest.hexdigest())
            _finish(store, table)
    return copied


def tables_that_differ(store: Store, copied: dict[str, Copied], on_progress: OnProgress) -> list[str]:
    done, total, differing = 0, sum(each.rows for each in copied.values()), []
    with store.backend.begin("read") as (connection, _):
        connection.exec_driver_sql("SET LOCAL enable_seqscan = on; SET LOCAL statement_timeout = 0")
        for table in _TABLES:
            digest, before = hashlib.sha256(), done
            kinds = list(map(_kind, table.c))
            columns = (f'"{each.name}"::{"int::" if _is(each, Boolean) else ""}{_kind(each)}' for each in table.c)
            wanted = f'SELECT {", ".join(columns)} FROM "{table.name}" ORDER BY {_key(table)}'
            with driver_of(connection).cursor().copy(f"COPY ({wanted}) TO STDOUT (FORMAT BINARY)".encode()) as copy:
                copy.set_types(kinds)
                for row in copy.rows():
                    digest.update(repr(row).encode())
                    if not (done := done + 1) % _PAGE:
                        on_progress(done, total)
            differing += [table.name] if Copied(done - before, digest.hexdigest()) != copied[table.name] else []
    return differing


def offer_queued_runs(store: Store) -> int:
    """Saving one gives it its job."""
    with store.backend.begin("read") as (connection, _):
        ids = connection.scalars(select(runs.c.id).where(runs.c.status == Status.QUEUED).order_by(runs.c.seq)).all()
    for start in range(0, len(ids), _PAGE):
        with store.write() as tx:
            found = tx.runs.by_ids(page := ids[start : start + _PAGE])
            tx.runs.save([found[each] for each in page])
    return len(ids)


def withdraw_undoings(tx: Transaction) -> None:
    """Those that were asked for when a dump was made."""
    for wish_id in tx.waiting.undoings():
        shared(tx).undoings.close(wish_id)


def fold_log_in(path: Path) -> None:
    """So that the one file is the whole store."""
    with translated(path), closing(sqlite3.connect(path)) as source:
        source.execute("PRAGMA journal_mode = DELETE")


def _rows_in(source: sqlite3.Connection, table: Table, node: str) -> Iterator[Row]:
    columns = ", ".join(":node" if each is attempts.c.node else f'"{each.name}"' for each in table.c)
    return source.execute(f'SELECT {columns} FROM "{table.name}" ORDER BY {_key(table)}', {"node": node})


def _batches(rows: Iterator[Row], digest: Callable[[bytes], None]) -> Iterator[list[Row]]:
    batch, size = [], 0
    for row in rows:
        if b"\\x00" in (spelt := repr(row).encode()):  # SQLite takes a NUL, and PostgreSQL does not
            row = tuple(storable(each) if isinstance(each, str) else each for each in row)
            spelt = repr(row).encode()
        digest(spelt)
        batch.append(row)
        if (size := size + len(spelt)) >= _COPY_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _write(store: Store, table: Table, batch: list[Row]) -> None:
    columns = ", ".join(f'"{each.name}"' for each in table.c)
    with (
        store.backend.begin("beside") as (connection, _),
        driver_of(connection).cursor().copy(f'COPY "{table.name}" ({columns}) FROM STDIN'.encode()) as copy,
    ):
        for row in batch:
            copy.write_row(row)


def _finish(store: Store, table: Table) -> None:
    with store.backend.begin("beside") as (connection, _):
        if (counter := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, counter.name)
            connection.execute(select(func.setval(sequence, func.coalesce(func.max(counter), 0) + 1, False)))
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = '1min'; ANALYZE \"{table.name}\"")


def _key(table: Table) -> str:
    return ", ".join(f'"{table.name}"."{each.name}"' for each in table.primary_key)


def _kind(column: Column[Any]) -> str:
    """The type that gives a value as SQLite does."""
    if _is(column, BigInteger, Integer, Boolean):
        return "int8"
    return "float8" if _is(column, Double) else "text"


def _is(column: Column[Any], *types: type) -> bool:
    return isinstance(column.type.impl_instance if isinstance(column.type, TypeDecorator) else column.type, types)
