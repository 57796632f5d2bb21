"""Queries that read long lists a page at a time.

Each page starts from a key in an index, so the last costs no more than the first.
"""

from collections.abc import Callable, Collection
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, Select, func, select, true

from remit.model.delivery import Delivery, DeliveryStatus
from remit.model.grants.grant import Grant
from remit.model.notices import AuditEntry, Notice
from remit.model.revision import Revision
from remit.model.rules.run_filter import RunFilter
from remit.model.run import Run
from remit.model.task import State, Task
from remit.model.text.search import has_all_words, split_search
from remit.store.collections.base import AnyRow, Queries, unindexed
from remit.store.collections.grants import STANDING_GRANTS, grant_from_row
from remit.store.collections.history import select_runs_around
from remit.store.collections.inbox_audit import CHANGES, IS_OPEN, NOTICES, notice_from_row
from remit.store.collections.outbox import DELIVERIES, delivery_from_row
from remit.store.collections.runs import RUNS, run_from_row
from remit.store.collections.tasks import IS_APPLIED, REVISION_COLUMNS, TASKS, TASKS_WITH_REVISION, task_from_row
from remit.store.columns import AsJson
from remit.store.schema import changes, deliveries, grants, notices, revisions, runs, tasks

T = TypeVar("T")
AnySelect = Select[*tuple[Any, ...]]
_SAMPLE = 1_000


class ResultPage(NamedTuple, Generic[T]):
    """One page of a list."""

    items: list[T]
    next: str | None
    """The key from which the next page starts, or None on the last page."""


class PagingQueries(Queries):
    """Lists tasks in order of name, and everything else newest first.

    `after` and `before` take the `next` key of the previous page.
    """

    def list_tasks(
        self,
        owner: str,
        state: State | None,
        search: str | None,
        after: str | None,
        limit: int,
        among: Collection[str] | None = None,
    ) -> ResultPage[Task]:
        """List the tasks that have each word of `search`. `among` has the only ids to list, if it is given."""
        # Deleted tasks may share a name.
        key: Any = (
            tasks.c.name + " " + tasks.c.id if state is State.DELETED else tasks.c.name if state else tasks.c.held_name
        )
        conditions = [tasks.c.owner == owner, key > (after or ""), *([tasks.c.state == state] if state else [])]
        if state is State.DELETED:
            conditions.append(IS_APPLIED)
        if (words := split_search(search or "")) or among is not None:
            # Neither database folds the case of every script, so the words are looked for here.
            definition = AsJson(revisions.c.definition)
            texts = [definition[field].as_string() for field in ("description", "shell", "prompt")] if words else []
            candidates = select(tasks.c.id, tasks.c.name, *texts).select_from(TASKS_WITH_REVISION).where(*conditions)
            matches = (
                task_id
                for task_id, *searched in self._rows(candidates.order_by(key))
                if (among is None or task_id in among) and has_all_words("\n".join(filter(None, searched)), words)
            )
            conditions = [tasks.c.id.in_(list(islice(matches, limit + 1)))]
        return self._read_page(TASKS.where(*conditions).order_by(key), key, limit, lambda row: task_from_row(row[:-1]))

    def list_task_names(self, owner: str, limit: int) -> list[str]:
        names = select(tasks.c.held_name).where(tasks.c.owner == owner, tasks.c.held_name.is_not(None))
        return [name for (name,) in self._rows(names.order_by(tasks.c.held_name).limit(limit))]

    def list_runs(
        self, owner: str, task_id: str | None, wanted: RunFilter, before: int | None, limit: int
    ) -> ResultPage[Run]:
        conditions = [runs.c.task_id == task_id if task_id else runs.c.owner == owner]
        if wanted.statuses and task_id:
            conditions.append(runs.c.status.in_(wanted.statuses))
        elif wanted.statuses:
            # No index has both, and one more would slow every run. So go by the one with fewer runs to pass over.
            depth = max(self._sample_depth(runs.c.status == status, before) for status in wanted.statuses)
            by_status = depth <= self._sample_depth(conditions[0], before)
            conditions = [
                _equals(runs.c.owner, owner, indexed=not by_status),
                (runs.c.status if by_status else unindexed(runs.c.status)).in_(wanted.statuses),
            ]
        if wanted.since or wanted.until:
            conditions += self._bound_by_time(tasks.c.id == task_id if task_id else tasks.c.owner == owner, wanted)
        return self._read_newest_page(RUNS.where(*conditions), runs.c.seq, before, limit, run_from_row)

    def list_notices(self, owner: str, dismissed_too: bool, before: int | None, limit: int) -> ResultPage[Notice]:
        query = NOTICES.where(notices.c.owner == owner, *([] if dismissed_too else [IS_OPEN]))
        return self._read_newest_page(query, notices.c.seq, before, limit, _row_converter(notice_from_row))

    def list_deliveries(
        self, owner: str, status: DeliveryStatus | None, before: int | None, limit: int
    ) -> ResultPage[Delivery]:
        query = DELIVERIES.where(deliveries.c.owner == owner, *([deliveries.c.status == status] if status else []))
        return self._read_newest_page(query, deliveries.c.seq, before, limit, _row_converter(delivery_from_row))

    def list_changes(self, owner: str, task_id: str | None, before: int | None, limit: int) -> ResultPage[AuditEntry]:
        query = CHANGES.where(changes.c.task_id == task_id if task_id else changes.c.owner == owner)
        return self._read_newest_page(
            query, changes.c.seq, before, limit, _row_converter(lambda row: AuditEntry(**row))
        )

    def list_revisions(self, task_id: str, before: int | None, limit: int) -> ResultPage[Revision]:
        query = select(*REVISION_COLUMNS).where(revisions.c.task_id == task_id, revisions.c.number > 0)
        return self._read_newest_page(query, revisions.c.number, before, limit, lambda row: Revision(*row[:-1]))

    def list_grants(self, task_id: str, before: int | None, limit: int) -> ResultPage[Grant]:
        query = STANDING_GRANTS.where(grants.c.task_id == task_id)
        return self._read_newest_page(query, grants.c.seq, before, limit, lambda row: grant_from_row(row[:-1]))

    def _bound_by_time(self, of_tasks: ColumnElement[bool], wanted: RunFilter) -> list[ColumnElement[bool]]:
        """Match the runs that were due in a span, and narrow the search to the stretch of `seq` that has them."""
        is_due = (runs.c.due_at >= wanted.since if wanted.since else true()) & (
            runs.c.due_at < wanted.until if wanted.until else true()
        )
        # A slot is its run's due time, so the index answers for those runs without reading them.
        found = select_runs_around(of_tasks, wanted.since, wanted.until, runs.c.slot.is_not(None) | is_due, runs.c.seq)
        first, last = self._rows(select(func.min(found.c.seq), func.max(found.c.seq)))[0]
        return [is_due, runs.c.seq.between(first or 0, last or -1)]

    def _sample_depth(self, condition: ColumnElement[bool], before: int | None) -> int:
        """Return the `seq` that a sample of matching runs goes back to: the rarer they are, the lower.

        It reads only an index.
        """
        newest = select(runs.c.seq).where(condition, *([] if before is None else [runs.c.seq < before]))
        return next((row.seq for row in self._rows(newest.order_by(runs.c.seq.desc()).offset(_SAMPLE).limit(1))), 0)

    def _read_newest_page(
        self, query: AnySelect, key: ColumnElement[int], before: int | None, limit: int, from_row: Callable[[AnyRow], T]
    ) -> ResultPage[T]:
        return self._read_page(
            (query if before is None else query.where(key < before)).order_by(key.desc()), key, limit, from_row
        )

    def _read_page(
        self, query: AnySelect, key: ColumnElement[Any], limit: int, from_row: Callable[[AnyRow], T]
    ) -> ResultPage[T]:
        rows = self._rows(query.add_columns(key.label("page_key")).limit(limit + 1))
        return ResultPage(list(map(from_row, rows[:limit])), str(rows[limit - 1][-1]) if rows[limit:] else None)


def _equals(column: ColumnElement[Any], value: str, *, indexed: bool) -> ColumnElement[bool]:
    return (column if indexed else unindexed(column)) == value


def _row_converter(build: Callable[[dict[str, Any]], T]) -> Callable[[AnyRow], T]:
    """Return a function that gives `build` a row's named columns, leaving out the page key."""
    return lambda row: build({name: value for name, value in row._asdict().items() if name != "page_key"})
