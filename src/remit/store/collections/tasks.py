"""Queries on tasks and their revisions. A task is always read with its current revision and grant."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any, cast

from sqlalchemy import bindparam, exists, func, insert, or_, select, update

from remit.model.fast_dataclass import fast_construct
from remit.model.revision import Revision, load_revision
from remit.model.task import Incident, State, Task
from remit.store.collections.base import Queries, unindexed
from remit.store.collections.grants import GRANT_COLUMNS, grant_from_row
from remit.store.prepared import PreparedStatement
from remit.store.schema import grants, revisions, tasks

_FIXED_FIELDS = ("id", "owner", "name", "created_at")
_CHANGEABLE_FIELDS = (
    *("source", "state", "state_reason", "next_run_at", "planned_at"),
    *("resumes_to", "paused_for", "failures", "check_at", "learns_next"),
)
_get_changeable_fields = attrgetter(*_CHANGEABLE_FIELDS)
_PLAIN_FIELDS = (*_FIXED_FIELDS, *_CHANGEABLE_FIELDS, "incident", "has_children")
_CHILD = tasks.alias("child")
_HAS_CHILDREN = exists().where(_CHILD.c.owner == tasks.c.owner, _CHILD.c.after == tasks.c.held_name).correlate(tasks)
REVISION_COLUMNS = (revisions.c.number, revisions.c.definition, revisions.c.author, revisions.c.created_at)
_REVISION_OFFSET, _GRANT_OFFSET = len(_PLAIN_FIELDS), len(_PLAIN_FIELDS) + len(REVISION_COLUMNS)
TASK_COLUMNS = (*tasks.c[_PLAIN_FIELDS[:-1]], _HAS_CHILDREN.label("has_children"), *REVISION_COLUMNS, *GRANT_COLUMNS)
TASKS_WITH_REVISION = tasks.join(
    revisions, (revisions.c.task_id == tasks.c.id) & (revisions.c.number == tasks.c.revision)
)
TASK_TABLES = TASKS_WITH_REVISION.outerjoin(grants, grants.c.id == tasks.c.grant_id)
TASKS = select(*TASK_COLUMNS).select_from(TASK_TABLES)
IS_APPLIED = tasks.c.revision > 0
"""Matches every task but those that were only tried."""
_OWNED = TASKS.where(tasks.c.owner == bindparam("owner"))
_BY_IDS = TASKS.where(tasks.c.id.in_(bindparam("keys")))
_BY_NAMES = _OWNED.where(tasks.c.held_name.in_(bindparam("keys")))
_ONLY_TRIED = _OWNED.where(tasks.c.state == State.DELETED, tasks.c.name.in_(bindparam("keys")), ~IS_APPLIED)
_DUE = TASKS.where(tasks.c.next_run_at <= bindparam("now")).order_by(tasks.c.next_run_at).limit(bindparam("limit"))
_PLANNED_LATER = TASKS.where(tasks.c.planned_at > bindparam("now")).limit(bindparam("limit"))
_LAPSED = TASKS.where(
    tasks.c.lapses_at <= bindparam("now"), or_(tasks.c.next_run_at.is_(None), tasks.c.next_run_at > bindparam("now"))
).limit(bindparam("limit"))
_SLOTS = select(tasks.c.next_run_at).where(tasks.c.next_run_at.is_not(None))
_NEXT_SLOTS = _SLOTS.order_by(tasks.c.next_run_at).limit(bindparam("limit"))
_REVISION = select(*REVISION_COLUMNS).where(
    revisions.c.task_id == bindparam("task"), revisions.c.number == bindparam("wanted")
)
_CHILDREN = _OWNED.where(tasks.c.after == bindparam("parent")).order_by(tasks.c.name)
_TO_CHECK = TASKS.where(tasks.c.check_at <= bindparam("now")).limit(bindparam("limit"))
_NEXT_CHECK = select(func.min(tasks.c.check_at)).where(tasks.c.check_at.is_not(None))
_LABELS = select(tasks.c.id, tasks.c.runs_on).where(tasks.c.id.in_(bindparam("keys")))
_INSERT = insert(tasks)
_INSERT_REVISION = insert(revisions)
_UPDATE = PreparedStatement(update(tasks).where(tasks.c.id == bindparam("task_id")))


class TaskQueries(Queries):
    def add(self, new: Sequence[Task]) -> None:
        self._write(
            _INSERT, [_changeable_columns(task) | {name: getattr(task, name) for name in _FIXED_FIELDS} for task in new]
        )
        self.add_revisions(new)

    def add_or_take_over(self, new: Sequence[Task]) -> None:
        """Add new tasks. One that has the id of a task that was only tried takes its row, and so its history."""
        tried = self.get_by_ids([task.id for task in new])
        self.add([task for task in new if task.id not in tried])
        self.add_revisions(taking_over := [task for task in new if task.id in tried])
        self.save(taking_over)

    def add_revisions(self, revised: Sequence[Task]) -> None:
        """Insert the current revision of each of these tasks."""
        rows = [
            {
                "task_id": task.id,
                "number": task.revision.number,
                "definition": task.revision.text,
                "digest": task.revision.digest,
                "author": task.revision.author,
                "created_at": task.revision.created_at,
            }
            for task in revised
        ]
        self._write(_INSERT_REVISION, rows)

    def save(self, changed: Sequence[Task]) -> None:
        _UPDATE.write(self._connection, [_changeable_columns(task) | {"task_id": task.id} for task in changed])

    def get_by_ids(self, ids: Collection[str]) -> dict[str, Task]:
        return {row.id: task_from_row(row) for row in self._rows_for_keys(_BY_IDS, ids)}

    def get_by_names(self, owner: str, names: Collection[str]) -> dict[str, Task]:
        """Return the owner's tasks that have these names, by name. Deleted tasks are left out."""
        return {row.name: task_from_row(row) for row in self._rows_for_keys(_BY_NAMES, names, owner=owner)}

    def get_only_tried(self, owner: str, names: Collection[str]) -> dict[str, Task]:
        """Return the owner's tasks that have been tried under these names and never applied, by name."""
        return {row.name: task_from_row(row) for row in self._rows_for_keys(_ONLY_TRIED, names, owner=owner)}

    def find_last_deleted(self, owner: str, name: str) -> Task | None:
        deleted = _OWNED.where(tasks.c.name == name, tasks.c.held_name.is_(None))
        return next(
            map(task_from_row, self._rows(deleted.order_by(tasks.c.created_at.desc()).limit(1), owner=owner)), None
        )

    def list_for_owner(self, owner: str, *, with_deleted: bool = False) -> list[Task]:
        query = _OWNED if with_deleted else _OWNED.where(tasks.c.held_name.is_not(None))
        return [task_from_row(row) for row in self._rows(query.order_by(tasks.c.name), owner=owner)]

    def list_names(self, owner: str) -> list[str]:
        query = select(tasks.c.held_name).where(tasks.c.owner == owner, tasks.c.held_name.is_not(None))
        return [row.held_name for row in self._rows(query.order_by(tasks.c.held_name))]

    def get_revision(self, task_id: str, number: int) -> Revision:
        return Revision(*self._rows(_REVISION, task=task_id, wanted=number)[0])

    def find_revision_at(self, task_id: str, instant: datetime) -> Revision | None:
        """Return the revision that a task had at some time, or None if it had not been made yet."""
        earlier = select(*REVISION_COLUMNS).where(
            revisions.c.task_id == task_id, revisions.c.number > 0, revisions.c.created_at <= instant
        )
        return next((Revision(*row) for row in self._rows(earlier.order_by(revisions.c.number.desc()).limit(1))), None)

    def find_last_trial_revision(self, task_id: str) -> Revision | None:
        tried = select(*REVISION_COLUMNS).where(revisions.c.task_id == task_id, revisions.c.number < 0)
        return next((Revision(*row) for row in self._rows(tried.order_by(revisions.c.number).limit(1))), None)

    def list_due(self, now: datetime, limit: int) -> list[Task]:
        """Return the tasks whose next slot has come, earliest first."""
        return [task_from_row(row) for row in self._rows(_DUE, now=now, limit=limit)]

    def list_planned_after(self, now: datetime, limit: int) -> list[Task]:
        """Return the tasks that were planned later than `now`, which shows that the clock has been set back."""
        return [task_from_row(row) for row in self._rows(_PLANNED_LATER, now=now, limit=limit)]

    def list_lapsed(self, now: datetime, limit: int) -> list[Task]:
        """Return the tasks whose grant has expired unnoticed, and that have no due slot to account for first."""
        return [task_from_row(row) for row in self._rows(_LAPSED, now=now, limit=limit)]

    def list_children(self, parent: Task) -> list[Task]:
        """Return the tasks that run `after` this one."""
        return [task_from_row(row) for row in self._rows(_CHILDREN, owner=parent.owner, parent=parent.name)]

    def get_parent_names(self, owner: str) -> dict[str, str]:
        """Map the name of each task that runs `after` another to that parent's name."""
        linked = select(tasks.c.name, tasks.c.after).where(tasks.c.owner == owner, tasks.c.after.is_not(None))
        return {row.name: row.after for row in self._rows(linked)}

    def list_due_for_check(self, now: datetime, limit: int) -> list[Task]:
        """Return the tasks whose owner is due a reminder, as they are still drafts or have not succeeded in time."""
        return [task_from_row(row) for row in self._rows(_TO_CHECK, now=now, limit=limit)]

    def get_next_check_time(self) -> datetime | None:
        return cast(datetime | None, self._rows(_NEXT_CHECK)[0][0])

    def count_by_state(self, owner: str) -> Counter[State]:
        counts = select(tasks.c.state, func.count()).where(tasks.c.owner == owner).group_by(tasks.c.state)
        return Counter({row[0]: row[1] for row in self._rows(counts)})

    def list_upcoming(self, owner: str, limit: int) -> list[Task]:
        """Return the owner's tasks that have a next slot, earliest first."""
        planned = TASKS.where(tasks.c.next_run_at.is_not(None), unindexed(tasks.c.owner) == owner)
        return [task_from_row(row) for row in self._rows(planned.order_by(tasks.c.next_run_at).limit(limit))]

    def list_planned_before(self, owner: str, until: datetime) -> list[Task]:
        return [task_from_row(row) for row in self._rows(_OWNED.where(tasks.c.next_run_at < until), owner=owner)]

    def list_maybe_in_trouble(self, owner: str, now: datetime, overdue_before: datetime) -> list[Task]:
        """Return the owner's tasks that `find_trouble` could find something wrong with."""
        may_be = or_(
            tasks.c.incident.is_not(None),
            tasks.c.state == State.NEEDS_ATTENTION,
            tasks.c.paused_for == "failures",
            tasks.c.lapses_at <= now,
            tasks.c.next_run_at < overdue_before,
            tasks.c.check_at < overdue_before,
        )
        query = _OWNED.where(tasks.c.held_name.is_not(None), may_be)
        return [task_from_row(row) for row in self._rows(query, owner=owner)]

    def get_labels(self, task_ids: Collection[str]) -> dict[str, str | None]:
        """Return each task's `runs_on` label, by task id."""
        return {row.id: row.runs_on for row in self._rows_for_keys(_LABELS, task_ids)}

    def list_next_slots(self, limit: int) -> list[datetime]:
        return [row.next_run_at for row in self._rows(_NEXT_SLOTS, limit=limit)]


def _changeable_columns(task: Task) -> dict[str, Any]:
    definition = task.definition
    after = None if task.state is State.DELETED else definition.after
    return dict(zip(_CHANGEABLE_FIELDS, _get_changeable_fields(task), strict=True)) | {
        "incident": task.incident and vars(task.incident),
        "after": after and after.task,
        "pool": definition.pool,
        "runs_on": definition.runs_on,
        "queues": definition.overlap == "queue",
        "held_name": None if task.state is State.DELETED else task.name,
        "revision": task.revision.number,
        "grant_id": task.grant.id if task.grant else None,
        "lapses_at": task.lapses_at,
    }


def task_from_row(row: Sequence[Any]) -> Task:
    """Build a task from a row of `TASK_COLUMNS`."""
    fields = dict(zip(_PLAIN_FIELDS, row, strict=False))
    fields["incident"] = fields["incident"] and Incident(**fields["incident"])
    fields["revision"] = load_revision(*row[_REVISION_OFFSET:_GRANT_OFFSET])
    fields["grant"] = grant_from_row(row[_GRANT_OFFSET:]) if row[_GRANT_OFFSET] else None
    return fast_construct(Task, fields)
