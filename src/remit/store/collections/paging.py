"""Long lists, a page at a time. Each page starts from a key in an index, so the last costs no more than the first."""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, Select, or_, select

from remit.model.delivery import Delivery, DeliveryStatus
from remit.model.grants.grant import Grant
from remit.model.notices import Change, Notice
from remit.model.outcome import Status
from remit.model.revision import Revision
from remit.model.run import Run
from remit.model.task import State, Task
from remit.store.collections.base import AnyRow, Repository, unindexed
from remit.store.collections.grants import GRANT_COLUMNS, grant_from
from remit.store.collections.inbox_audit import CHANGES, IS_OPEN, NOTICES
from remit.store.collections.metrics import Figures
from remit.store.collections.outbox import DELIVERIES
from remit.store.collections.runs import RUNS, run_from
from remit.store.collections.tasks import REVISION_COLUMNS, TASKS, task_from
from remit.store.columns import AsJson
from remit.store.schema import changes, deliveries, grants, notices, revisions, runs, tasks

T = TypeVar("T")
AnySelect = Select[*tuple[Any, ...]]
_SAMPLE = 1_000


class Page(NamedTuple, Generic[T]):
    items: list[T]
    next: str | None
    """Where the page after this one starts, if there is one."""


class Pages(Repository):
    """Newest first, but for tasks, which go by name."""

    @property
    def figures(self) -> Figures:
        return Figures(self._connection)

    def tasks(self, owner: str, state: State | None, search: str | None, after: str | None, limit: int) -> Page[Task]:
        # Deleted tasks may share a name.
        key: Any = (
            tasks.c.name + " " + tasks.c.id if state is State.DELETED else tasks.c.name if state else tasks.c.held_name
        )
        wanted = TASKS.where(tasks.c.owner == owner, key > (after or ""), *([tasks.c.state == state] if state else []))
        if search:
            keys = AsJson(revisions.c.definition)
            places = (tasks.c.name, *(keys[each].as_string() for each in ("description", "shell", "prompt")))
            wanted = wanted.where(or_(*(each.icontains(search, autoescape=True) for each in places)))
        return self._page(wanted.order_by(key), key, limit, lambda row: task_from(row[:-1]))

    def runs(self, owner: str, task_id: str | None, status: Status | None, before: int | None, limit: int) -> Page[Run]:
        tests = [runs.c.task_id == task_id if task_id else runs.c.owner == owner]
        if status and task_id:
            tests.append(runs.c.status == status)
        elif status:
            # No index has both, and one more would slow every run. So go by the one with fewer runs to pass over.
            by_status = self._reach(runs.c.status == status, before) <= self._reach(tests[0], before)
            tests = [_is(runs.c.owner, owner, indexed=not by_status), _is(runs.c.status, status, indexed=by_status)]
        return self._newest(RUNS.where(*tests), runs.c.seq, before, limit, run_from)

    def notices(self, owner: str, dismissed_too: bool, before: int | None, limit: int) -> Page[Notice]:
        wanted = NOTICES.where(_is(tasks.c.owner, owner, indexed=False), *([] if dismissed_too else [IS_OPEN]))
        return self._newest(wanted, notices.c.seq, before, limit, _by_name(Notice))

    def deliveries(self, owner: str, status: DeliveryStatus | None, before: int | None, limit: int) -> Page[Delivery]:
        wanted = DELIVERIES.where(_is(tasks.c.owner, owner, indexed=False))
        if status:  # the index has them out of order, and nearly all are delivered
            wanted = wanted.where(_is(deliveries.c.status, status, indexed=status is not DeliveryStatus.DELIVERED))
        return self._newest(wanted, deliveries.c.seq, before, limit, _by_name(Delivery))

    def changes(self, owner: str, task_id: str | None, before: int | None, limit: int) -> Page[Change]:
        wanted = CHANGES.where(changes.c.task_id == task_id if task_id else changes.c.owner == owner)
        return self._newest(wanted, changes.c.seq, before, limit, _by_name(Change))

    def revisions(self, task_id: str, before: int | None, limit: int) -> Page[Revision]:
        wanted = select(*REVISION_COLUMNS).where(revisions.c.task_id == task_id)
        return self._newest(wanted, revisions.c.number, before, limit, lambda row: Revision(*row[:-1]))

    def grants(self, task_id: str, before: int | None, limit: int) -> Page[Grant]:
        wanted = select(*GRANT_COLUMNS).where(grants.c.task_id == task_id)
        return self._newest(wanted, grants.c.seq, before, limit, lambda row: grant_from(row[:-1]))

    def _reach(self, test: ColumnElement[bool], before: int | None) -> int:
        """How far back a sample of such runs goes: the rarer they are, the lower. It reads only an index."""
        newest = select(runs.c.seq).where(test, *([] if before is None else [runs.c.seq < before]))
        return next((row.seq for row in self._rows(newest.order_by(runs.c.seq.desc()).offset(_SAMPLE).limit(1))), 0)

    def _newest(
        self, wanted: AnySelect, key: ColumnElement[int], before: int | None, limit: int, read: Callable[[AnyRow], T]
    ) -> Page[T]:
        return self._page(
            (wanted if before is None else wanted.where(key < before)).order_by(key.desc()), key, limit, read
        )

    def _page(self, wanted: AnySelect, key: ColumnElement[Any], limit: int, read: Callable[[AnyRow], T]) -> Page[T]:
        rows = self._rows(wanted.add_columns(key.label("page_key")).limit(limit + 1))
        return Page(list(map(read, rows[:limit])), str(rows[limit - 1][-1]) if rows[limit:] else None)


def _is(column: ColumnElement[Any], value: str, *, indexed: bool) -> ColumnElement[bool]:
    return (column if indexed else unindexed(column)) == value


def _by_name(kind: Callable[..., T]) -> Callable[[AnyRow], T]:
    return lambda row: kind(**dict(zip(row._fields[:-1], row, strict=False)))
