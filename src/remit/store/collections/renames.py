"""Queries for renaming a task: its former names, and the rows that must follow a change of name."""

from collections.abc import Collection, Mapping
from datetime import datetime

from sqlalchemy import bindparam, delete, insert, select, update

from remit.model.notices import Notice
from remit.model.revision import FormerName
from remit.model.task import Task
from remit.store.collections.base import Queries
from remit.store.collections.inbox_audit import IS_OPEN, NOTICES, notice_from_row
from remit.store.collections.message_steps import add_steps
from remit.store.collections.runs import IS_LIVE
from remit.store.schema import former_names, notices, proposals, runs, tasks

_FORMER_NAMES = (
    select(*former_names.c["task_id", "name", "renamed_at", "may_be_in_manifest"], tasks.c.name.label("present_name"))
    .join(tasks)
    .order_by(former_names.c.renamed_at.desc())
)
_OF_OWNER = _FORMER_NAMES.where(tasks.c.owner == bindparam("owner"), tasks.c.held_name.is_not(None))
_OF_TASKS = _FORMER_NAMES.where(former_names.c.task_id.in_(bindparam("keys")))
_MARK_APPLIED = update(former_names).where(former_names.c.task_id == bindparam("task"))


class RenameQueries(Queries):
    def set_name(self, task: Task, name: str) -> None:
        self._connection.execute(update(tasks).where(tasks.c.id == task.id).values(name=name, held_name=name))

    def add_former_name(self, task: Task, name: str, now: datetime) -> None:
        """Record a name that the task has had. Its present name is no longer counted as a former one."""
        is_replaced = former_names.c.name.in_([name, task.name])
        self._connection.execute(delete(former_names).where(former_names.c.task_id == task.id, is_replaced))
        row = {"task_id": task.id, "name": name, "renamed_at": now, "may_be_in_manifest": bool(task.source)}
        self._write(insert(former_names), [row])

    def list_for_owner(self, owner: str) -> list[FormerName]:
        """Return the former names of the owner's tasks, latest first. Deleted tasks are left out."""
        return [FormerName(*row) for row in self._rows(_OF_OWNER, owner=owner)]

    def find_latest(self, owner: str, name: str) -> FormerName | None:
        """Find the task, if it is not deleted, that was last renamed from this name."""
        rows = self._rows(_OF_OWNER.where(former_names.c.name == name).limit(1), owner=owner)
        return FormerName(*rows[0]) if rows else None

    def list_for_tasks(self, task_ids: Collection[str]) -> list[FormerName]:
        return [FormerName(*row) for row in self._rows_for_keys(_OF_TASKS, task_ids)]

    def mark_applied(self, task_ids: Collection[str]) -> None:
        """Record that these tasks' manifests have their present names."""
        self._write(_MARK_APPLIED, [{"task": task_id, "may_be_in_manifest": False} for task_id in task_ids])

    def list_open_notices(self, task_id: str) -> list[Notice]:
        query = NOTICES.where(notices.c.task_id == task_id, IS_OPEN, notices.c.message_steps.is_not(None))
        return [notice_from_row(row._asdict()) for row in self._rows(query)]

    def set_notice_messages(self, messages: Mapping[str, str]) -> None:
        """Replace the messages of notices, which are given by id."""
        rows = [add_steps({"notice": notice_id, "message": text}, "message") for notice_id, text in messages.items()]
        self._write(update(notices).where(notices.c.id == bindparam("notice")), rows)

    def move_live_runs(self, before: Task, after: Task) -> None:
        """Make the live runs of a task's last revision, and of its grant, those of its new ones."""
        live = update(runs).where(runs.c.task_id == before.id, runs.c.revision == before.revision.number, IS_LIVE)
        if before.grant and after.grant:
            self._connection.execute(live.where(runs.c.grant_id == before.grant.id).values(grant_id=after.grant.id))
        self._connection.execute(live.values(revision=after.revision.number))

    def move_proposal(self, proposal_id: str, revision: int, definition: str | None) -> None:
        moved = update(proposals).where(proposals.c.id == proposal_id)
        self._connection.execute(moved.values(revision=revision, definition=definition))
