"""Runs' files and tasks' notes in a shared store: a row for each, and its content in chunks."""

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
from remit.store.collections.base import Repository
from remit.store.prepared import Prepared
from remit.store.schema import attempts, chunks, files, runs, tasks

CHUNK_BYTES = 256 * KIB
_NOTES_LOCK = 0x4E6F7465


class Kind(StrEnum):
    TRANSCRIPT = "transcript"
    PROGRESS = "progress"
    ARTIFACT = "artifact"
    BRANCH = "branch"
    EVENT = "event"
    UNDO = "undo"
    """It has no chunks. It stands for the folder on a node, which counts towards retention's `disk`."""
    NOTE = "note"


class File(NamedTuple):
    id: str
    holder: str
    """A run, or a task for its notes. While it is neither, the file is a draft that nobody can see."""
    kind: str
    name: str = ""
    bytes: int = 0
    digest: str = ""
    mode: int = 0
    modified: int = 0
    attempt: int = 0
    """The last that wrote to a transcript, or to progress."""
    resumed_at: int = 0
    """The byte of a transcript at which that attempt began."""


class Chunk(NamedTuple):
    file_id: str
    start: int
    data: bytes


def only_id(run_id: str, kind: Kind) -> str:
    """For a kind of which a run has one."""
    return f"{run_id}/{kind}"


def undo_id(run_id: str, node: str) -> str:
    return f"{run_id}/{Kind.UNDO}/{node}"


def cut(file_id: str, content: bytes, start: int = 0) -> Iterator[Chunk]:
    return (Chunk(file_id, start + at, content[at : at + CHUNK_BYTES]) for at in range(0, len(content), CHUNK_BYTES))


_FILES = select(*files.c[File._fields])
_OPEN = select(attempts.c.lease).where(attempts.c.run_id.in_(bindparam("runs")), attempts.c.ended_at.is_(None))
_OPEN_OR_NOTED = union_all(
    _OPEN, select(tasks.c.id).where(tasks.c.id.in_(bindparam("tasks")), exists().where(files.c.holder == tasks.c.id))
)
_NOTED = Prepared(
    select(tasks.c.id).where(
        tasks.c.id == any_(bindparam("tasks", type_=ARRAY(Text))), exists().where(files.c.holder == tasks.c.id)
    )
)
_HOLD = (
    _OPEN.add_columns(func.set_config("idle_in_transaction_session_timeout", "5s", true()))
    .where(attempts.c.lease.in_(bindparam("leases")))
    .with_for_update(read=True)
)
_EVICT = text(f"""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE granted AND datname = current_database() AND usename = current_user
    AND (classid = {_NOTES_LOCK} OR (mode = 'RowExclusiveLock' AND relation IN ('files'::regclass, 'chunks'::regclass)))
    AND wait_event_type = 'Client' AND state_change < clock_timestamp() - interval '10 s'
""")
_OF_FILE = chunks.c.file_id == bindparam("file")
_FIRST = select(func.max(chunks.c.start)).where(_OF_FILE, chunks.c.start <= bindparam("at")).correlate(None)
_READ = (
    select(chunks.c.start, chunks.c.data)
    .where(_OF_FILE, chunks.c.start >= _FIRST.scalar_subquery(), chunks.c.start < bindparam("until"))
    .order_by(chunks.c.start)
)
_GROW = update(files).where(files.c.id == bindparam("file"))
_IS_A_RUNS = exists().where(runs.c.id == files.c.holder)


class Files(Repository):
    def by_ids(self, ids: Collection[str]) -> dict[str, File]:
        return {row.id: File(*row) for row in self._rows_for(_FILES.where(files.c.id.in_(bindparam("keys"))), ids)}

    def of(self, holders: Collection[str], *kinds: Kind, name: str | None = None) -> list[File]:
        tests = [files.c.holder.in_(holders), files.c.kind.in_(kinds or list(Kind))]
        return [File(*row) for row in self._rows(_FILES.where(*tests, *([files.c.name == name] if name else [])))]

    def read(self, file_id: str, start: int, most: int) -> bytes:
        rows = self._rows(_READ, file=file_id, at=start, until=start + most)
        return b"".join(row.data for row in rows)[start - rows[0].start :][:most] if rows else b""

    def contents(self, ids: Collection[str]) -> dict[str, bytes]:
        """Of files that are known to be small, taken together."""
        found = dict.fromkeys(ids, b"")
        wanted = select(chunks.c.file_id, chunks.c.data).where(chunks.c.file_id.in_(bindparam("keys")))
        parts: dict[str, list[bytes]] = {}
        for row in self._rows_for(wanted.order_by(chunks.c.start), ids):
            parts.setdefault(row.file_id, []).append(row.data)
        return found | {file_id: b"".join(each) for file_id, each in parts.items()}

    def add(self, new: Sequence[File], content: Sequence[Chunk], now: datetime) -> None:
        self._write(insert(files), [each._asdict() | {"stored_at": now} for each in new])
        self._write(insert(chunks), [each._asdict() for each in content])

    def grow(self, grown: Sequence[File]) -> None:
        rows = [
            {"file": one.id, "bytes": one.bytes, "attempt": one.attempt, "resumed_at": one.resumed_at} for one in grown
        ]
        self._write(_GROW, rows)

    def adopt(self, draft: str, holder: str) -> None:
        self._connection.execute(update(files).where(files.c.holder == draft).values(holder=holder))

    def remove(self, ids: Collection[str]) -> None:
        if ids:
            self._connection.execute(delete(files).where(files.c.id.in_(ids)))

    def discard(self, holders: Collection[str], *kinds: Kind) -> None:
        self._connection.execute(
            delete(files).where(files.c.holder.in_(holders), files.c.kind.in_(kinds or list(Kind)))
        )

    def noted(self, task_ids: Collection[str]) -> set[str]:
        """Those of the tasks that have notes."""
        return {task_id for (task_id,) in _NOTED.rows(self._connection, {"tasks": list(task_ids)})}

    def open_or_noted(self, run_ids: Collection[str], task_ids: Collection[str]) -> set[str]:
        """The leases that these runs are under, with those of the tasks that have notes. It is one round trip."""
        return {row[0] for row in self._rows(_OPEN_OR_NOTED, runs=list(run_ids), tasks=list(task_ids))}

    def hold(self, wanted: Collection[Attempt]) -> set[str]:
        """Those of their leases that still stand. None of these can be settled until this transaction has ended.

        Only the commit may follow. If that does not come, the server hangs up, so a frozen worker holds nobody up.
        """
        keys = {"runs": [each.run_id for each in wanted], "leases": [each.lease for each in wanted]}
        return {row.lease for row in self._rows(_HOLD, **keys)}

    def hold_notes(self, task_id: str) -> None:
        """Those who merge into one task's notes take turns."""
        keys = (cast(each, Integer) for each in (_NOTES_LOCK, zlib.crc32(task_id.encode()) >> 1))
        self._rows(select(func.pg_advisory_xact_lock(*keys)))

    def evict_the_silent(self) -> None:
        """Disconnect those that have frozen or been cut off while writing files, and so still hold their rows."""
        self._rows(_EVICT)

    def total(self) -> int:
        """The bytes of the runs that are on record."""
        return int(self._rows(select(func.coalesce(func.sum(files.c.bytes), 0)).where(_IS_A_RUNS))[0][0])

    def sizes(self, run_ids: Collection[str], *kinds: Kind) -> dict[str, int]:
        tests = (files.c.holder.in_(run_ids), files.c.kind.in_(kinds or list(Kind)))
        wanted = select(files.c.holder, func.sum(files.c.bytes)).where(*tests).group_by(files.c.holder)
        return {holder: int(size) for holder, size in self._rows(wanted)}

    def strays(self, before: datetime, limit: int) -> list[str]:
        """The holders that are neither a run nor a task: abandoned drafts, and what a crash has left."""
        tests = (files.c.stored_at < before, ~_IS_A_RUNS, ~exists().where(tasks.c.id == files.c.holder))
        return [row.holder for row in self._rows(select(files.c.holder).where(*tests).distinct().limit(limit))]
