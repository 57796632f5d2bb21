"""Queries on the inbox of notices, the audit trail of changes, and the halt switch."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, delete, func, insert, or_, select, update

from remit.model.advice import with_stored_steps
from remit.model.notices import CONFIRMATION, KINDS_OF_WAITING_RUNS, AuditEntry, Halt, Notice, NoticeKind
from remit.model.run import Run
from remit.store.collections.base import Queries, has_prefix, unindexed
from remit.store.collections.message_steps import add_steps, restore_steps
from remit.store.schema import changes, halts, notices, tasks

_NOTICE_COLUMNS = [column for column in notices.c if column.name not in ("seq", "owner")]
NOTICES = select(*_NOTICE_COLUMNS, tasks.c.name.label("task")).join(tasks)
OWNER_OF_TASK = select(tasks.c.owner).where(tasks.c.id == bindparam("of_task")).scalar_subquery()
CHANGES = select(*(column for column in changes.c if column.name != "seq"), tasks.c.name.label("task"))
CHANGES = CHANGES.outerjoin(tasks, tasks.c.id == changes.c.task_id)
IS_OPEN = notices.c.dismissed_at.is_(None)
_DISMISS_KIND = update(notices).where(
    notices.c.task_id == bindparam("of_task"), notices.c.kind == bindparam("of_kind"), IS_OPEN
)
_IS_OPEN_REQUEST = (
    (notices.c.run_id == bindparam("of_run"))
    & or_(*(notices.c.kind == kind for kind in KINDS_OF_WAITING_RUNS))
    & IS_OPEN
)
_HALT = select(*halts.c["actor", "at", "reason"])
_INSERT_NOTICE = insert(notices).values(owner=OWNER_OF_TASK)
_RECENT_CHANGES = 1_000
_INSERT_CHANGE = insert(changes)


class InboxQueries(Queries):
    def add(self, new: Sequence[Notice]) -> None:
        self._write(_INSERT_NOTICE, [add_steps(vars(each), "message") | {"of_task": each.task_id} for each in new])

    def list_newest(
        self, owner: str, limit: int | None, *, dismissed_too: bool = False, prefix: str = ""
    ) -> list[Notice]:
        """Return the owner's notices, newest first. `prefix` keeps only those whose id starts with it."""
        query = NOTICES.where((unindexed(notices.c.owner) if prefix else notices.c.owner) == owner)
        if not dismissed_too:
            query = query.where(IS_OPEN)
        if prefix:
            query = query.where(has_prefix(notices.c.id, prefix))
        rows = self._rows(query.order_by(notices.c.seq.desc()).limit(limit))
        return [notice_from_row(row._asdict()) for row in rows]

    def list_open_of_kinds(self, owner: str, kinds: Collection[NoticeKind], limit: int | None) -> list[Notice]:
        query = NOTICES.where(IS_OPEN, notices.c.kind.in_(kinds), notices.c.owner == owner)
        return [notice_from_row(row._asdict()) for row in self._rows(query.order_by(notices.c.seq.desc()).limit(limit))]

    def count_open(self, owner: str) -> int:
        count = select(func.count()).where(notices.c.owner == owner, IS_OPEN)
        return int(self._rows(count)[0][0])

    def dismiss_kind(self, task_id: str, kind: NoticeKind, now: datetime, actor: str) -> None:
        """Dismiss the task's open notices of one kind."""
        self._write(_DISMISS_KIND, [{"of_task": task_id, "of_kind": kind, "dismissed_at": now, "dismissed_by": actor}])

    def get_request_message(self, run_id: str) -> str | None:
        """Return the message of the open notice in which this run waits for a person, if there is one."""
        query = select(notices.c.message, notices.c.message_steps).where(_IS_OPEN_REQUEST)
        return next((with_stored_steps(*row) for row in self._rows(query, of_run=run_id)), None)

    def find_confirmation(self, run: Run) -> Notice | None:
        """Return the notice, open or not, that asks for a finished run's actions on GitHub to be confirmed."""
        if not (run.outcome and run.outcome.github_actions):
            return None
        query = NOTICES.where(notices.c.run_id == run.id, notices.c.subject == CONFIRMATION)
        return next((notice_from_row(row._asdict()) for row in self._rows(query)), None)

    def dismiss_requests(self, run_id: str, now: datetime, actor: str) -> None:
        """Dismiss the notices in which this run waits for a person."""
        self._write(
            update(notices).where(_IS_OPEN_REQUEST), [{"of_run": run_id, "dismissed_at": now, "dismissed_by": actor}]
        )

    def dismiss(self, ids: Sequence[str], now: datetime, actor: str) -> None:
        statement = update(notices).where(notices.c.id == bindparam("notice"), IS_OPEN)
        self._write(statement, [{"notice": notice_id, "dismissed_at": now, "dismissed_by": actor} for notice_id in ids])


class AuditQueries(Queries):
    def add(self, new: Sequence[AuditEntry]) -> None:
        self._write(_INSERT_CHANGE, [vars(change) for change in new])

    def list_newest(self, owner: str, limit: int, task_id: str | None = None) -> list[AuditEntry]:
        query = CHANGES.where(changes.c.owner == owner, *([changes.c.task_id == task_id] if task_id else []))
        return [AuditEntry(**row._asdict()) for row in self._rows(query.order_by(changes.c.seq.desc()).limit(limit))]

    def find_last_undo(self, run: Run) -> AuditEntry | None:
        """Find the entry of a run's latest undo, if it is among its task's recent entries."""
        if not (run.outcome and run.outcome.changes):
            return None
        recent = self.list_newest(run.owner, _RECENT_CHANGES, run.task_id)
        return next((change for change in recent if change.action == "undid" and change.detail["run"] == run.id), None)


class HaltQueries(Queries):
    """The switch that stops all runs from starting. Its table has a row only while Remit is halted."""

    def get_current(self) -> Halt | None:
        return next((Halt(*row) for row in self._rows(_HALT)), None)

    def add(self, halt: Halt) -> None:
        self._write(insert(halts), [vars(halt)])

    def clear(self) -> None:
        self._connection.execute(delete(halts))


def notice_from_row(row: Mapping[str, Any]) -> Notice:
    return Notice(**restore_steps(row, "message"))
