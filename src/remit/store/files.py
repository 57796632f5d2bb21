"""Queries on the files in a shared store (runs' files and tasks' notes): a row for each, and its content in chunks."""

import zlib
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import (
    ARRAY,
    Integer,
    Text,
    any_,
    bindparam,
    cast,
    delete,
    exists,
    func,
    insert,
    select,
    text,
    true,
    union_all,
    update,
)

from remit.model.limits import KIB
from remit.model.run import Attempt
from remit.store.collections.base import Queries
from remit.store.prepared import PreparedStatement
from remit.store.schema import attempts, chunks, files, runs, tasks

CHUNK_BYTES = 256 * KIB
_NOTES_LOCK = 0x4E6F7465


class FileKind(StrEnum):
    """What a stored file is."""

    TRANSCRIPT = "transcript"
    PROGRESS = "progress"
    ARTIFACT = "artifact"
    BRANCH = "branch"
    EVENT = "event"
    UNDO = "undo"
    """A row with no content, which stands for a run's undo folder on a node and counts towards retention's `disk`."""
    NOTE = "note"


class FileRecord(NamedTuple):
    """A stored file's row, without its content."""

    id: str
    holder: str
    """The id of its run, or of its task for a note. With any other id the file is a draft that nobody can see."""
    kind: str
    name: str = ""
    bytes: int = 0
    digest: str = ""
    mode: int = 0
    modified: int = 0
    attempt: int = 0
    """For a transcript or progress, the number of the last attempt that wrote to it."""
    resumed_at: int = 0
    """For a transcript, the byte at which that attempt began."""


class Chunk(NamedTuple):
    """A piece of a file's content, from the byte `start`."""

    file_id: str
    start: int
    data: bytes


def single_file_id(run_id: str, kind: FileKind) -> str:
    """Return the id of a run's file of a kind that it has only one of, such as its transcript."""
    return f"{run_id}/{kind}"


def undo_file_id(run_id: str, node: str) -> str:
    return f"{run_id}/{FileKind.UNDO}/{node}"


def split_into_chunks(file_id: str, content: bytes, start: int = 0) -> Iterator[Chunk]:
    return (
        Chunk(file_id, start + offset, content[offset : offset + CHUNK_BYTES])
        for offset in range(0, len(content), CHUNK_BYTES)
    )


_FILES = select(*files.c[FileRecord._fields])
_OPEN_LEASES = select(attempts.c.lease).where(attempts.c.run_id.in_(bindparam("runs")), attempts.c.ended_at.is_(None))
_OPEN_LEASES_AND_TASKS_WITH_NOTES = union_all(
    _OPEN_LEASES,
    select(tasks.c.id).where(tasks.c.id.in_(bindparam("tasks")), exists().where(files.c.holder == tasks.c.id)),
)
_TASKS_WITH_NOTES = PreparedStatement(
    select(tasks.c.id).where(
        tasks.c.id == any_(bindparam("tasks", type_=ARRAY(Text))), exists().where(files.c.holder == tasks.c.id)
    )
)
_LOCK_LEASES = (
    _OPEN_LEASES.add_columns(func.set_config("idle_in_transaction_session_timeout", "5s", true()))
    .where(attempts.c.lease.in_(bindparam("leases")))
    .with_for_update(read=True)
)
_DISCONNECT_IDLE = text(f"""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE granted AND datname = current_database() AND usename = current_user
    AND (classid = {_NOTES_LOCK} OR (mode = 'RowExclusiveLock' AND relation IN ('files'::regclass, 'chunks'::regclass)))
    AND wait_event_type = 'Client' AND state_change < clock_timestamp() - interval '10 s'
""")
_OF_FILE = chunks.c.file_id == bindparam("file")
_FIRST_CHUNK = select(func.max(chunks.c.start)).where(_OF_FILE, chunks.c.start <= bindparam("at")).correlate(None)
_READ = (
    select(chunks.c.start, chunks.c.data)
    .where(_OF_FILE, chunks.c.start >= _FIRST_CHUNK.scalar_subquery(), chunks.c.start < bindparam("until"))
    .order_by(chunks.c.start)
)
_UPDATE = update(files).where(files.c.id == bindparam("file"))
_BELONGS_TO_RUN = exists().where(runs.c.id == files.c.holder)


class FileQueries(Queries):
    def get_by_ids(self, ids: Collection[str]) -> dict[str, FileRecord]:
        return {
            row.id: FileRecord(*row)
            for row in self._rows_for_keys(_FILES.where(files.c.id.in_(bindparam("keys"))), ids)
        }

    def list_for_holders(self, holders: Collection[str], *kinds: FileKind, name: str | None = None) -> list[FileRecord]:
        """Return the files of these runs or tasks: all of them, or only those of `kinds`, or with `name`."""
        conditions = [files.c.holder.in_(holders), files.c.kind.in_(kinds or list(FileKind))]
        return [
            FileRecord(*row) for row in self._rows(_FILES.where(*conditions, *([files.c.name == name] if name else [])))
        ]

    def read(self, file_id: str, start: int, max_bytes: int) -> bytes:
        rows = self._rows(_READ, file=file_id, at=start, until=start + max_bytes)
        return b"".join(row.data for row in rows)[start - rows[0].start :][:max_bytes] if rows else b""

    def read_contents(self, ids: Collection[str]) -> dict[str, bytes]:
        """Return the whole content of each file, by id. The files must be known to be small in total."""
        empty = dict.fromkeys(ids, b"")
        query = select(chunks.c.file_id, chunks.c.data).where(chunks.c.file_id.in_(bindparam("keys")))
        parts: dict[str, list[bytes]] = {}
        for row in self._rows_for_keys(query.order_by(chunks.c.start), ids):
            parts.setdefault(row.file_id, []).append(row.data)
        return empty | {file_id: b"".join(pieces) for file_id, pieces in parts.items()}

    def add(self, new: Sequence[FileRecord], content: Sequence[Chunk], now: datetime) -> None:
        self._write(insert(files), [row._asdict() | {"stored_at": now} for row in new])
        self._write(insert(chunks), [row._asdict() for row in content])

    def update_sizes(self, grown: Sequence[FileRecord]) -> None:
        """Record the new size of files that were appended to, and which attempt appended."""
        rows = [
            {"file": file.id, "bytes": file.bytes, "attempt": file.attempt, "resumed_at": file.resumed_at}
            for file in grown
        ]
        self._write(_UPDATE, rows)

    def assign_draft(self, draft: str, holder: str) -> None:
        """Give the files of a draft to a run or task, which makes them visible."""
        self._connection.execute(update(files).where(files.c.holder == draft).values(holder=holder))

    def remove(self, ids: Collection[str]) -> None:
        if ids:
            self._connection.execute(delete(files).where(files.c.id.in_(ids)))

    def remove_for_holders(self, holders: Collection[str], *kinds: FileKind) -> None:
        self._connection.execute(
            delete(files).where(files.c.holder.in_(holders), files.c.kind.in_(kinds or list(FileKind)))
        )

    def find_tasks_with_notes(self, task_ids: Collection[str]) -> set[str]:
        """Those of the tasks that have notes."""
        return {task_id for (task_id,) in _TASKS_WITH_NOTES.rows(self._connection, {"tasks": list(task_ids)})}

    def find_open_leases_and_tasks_with_notes(self, run_ids: Collection[str], task_ids: Collection[str]) -> set[str]:
        """Return, in one set, these runs' open leases and the ids of those tasks that have notes.

        The two are combined so as to take one round trip.
        """
        return {
            row[0] for row in self._rows(_OPEN_LEASES_AND_TASKS_WITH_NOTES, runs=list(run_ids), tasks=list(task_ids))
        }

    def lock_leases(self, leased: Collection[Attempt]) -> set[str]:
        """Return the attempts' leases that are still open, and keep them open until this transaction ends.

        Only the commit may follow. If that does not come, the server disconnects, so a frozen worker blocks nobody.
        """
        keys = {"runs": [attempt.run_id for attempt in leased], "leases": [attempt.lease for attempt in leased]}
        return {row.lease for row in self._rows(_LOCK_LEASES, **keys)}

    def lock_notes(self, task_id: str) -> None:
        """Wait until no other transaction is merging into this task's notes, and keep others out until the commit."""
        keys = (cast(key, Integer) for key in (_NOTES_LOCK, zlib.crc32(task_id.encode()) >> 1))
        self._rows(select(func.pg_advisory_xact_lock(*keys)))

    def disconnect_idle_writers(self) -> None:
        """Disconnect processes that froze or were cut off while writing files, and so still lock their rows."""
        self._rows(_DISCONNECT_IDLE)

    def sum_run_bytes(self) -> int:
        """Return the total size of the files of all runs that are on record."""
        return int(self._rows(select(func.coalesce(func.sum(files.c.bytes), 0)).where(_BELONGS_TO_RUN))[0][0])

    def sum_bytes_by_run(self, run_ids: Collection[str], *kinds: FileKind) -> dict[str, int]:
        conditions = (files.c.holder.in_(run_ids), files.c.kind.in_(kinds or list(FileKind)))
        query = select(files.c.holder, func.sum(files.c.bytes)).where(*conditions).group_by(files.c.holder)
        return {holder: int(size) for holder, size in self._rows(query)}

    def find_orphan_holders(self, before: datetime, limit: int) -> list[str]:
        """Return the holders that are neither a run nor a task: abandoned drafts, and what a crash has left."""
        conditions = (files.c.stored_at < before, ~_BELONGS_TO_RUN, ~exists().where(tasks.c.id == files.c.holder))
        return [row.holder for row in self._rows(select(files.c.holder).where(*conditions).distinct().limit(limit))]
