"""Queries that sum up an owner's runs over a span of time: for the timeline, and for the tokens that they used."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, ColumnElement, Subquery, case, exists, func, literal, select, type_coerce, union_all

from remit.model.outcome import Status, Usage
from remit.store.collections.base import Queries
from remit.store.columns import Instant
from remit.store.schema import runs, starts, tasks

_LONGEST_RUN = timedelta(days=1)
"""How long before a span a scheduled run may have been due, and still be found to reach into it."""


class RunGroup(NamedTuple):
    """The runs of one task that have the same status and began at about the same time."""

    task_id: str
    status: Status
    began: datetime
    ended: datetime
    run_count: int
    run_id: str
    """The id of one of them."""


def select_runs_around(
    of_tasks: ColumnElement[bool],
    since: datetime | None,
    until: datetime | None,
    condition: ColumnElement[bool],
    *columns: ColumnElement[Any],
) -> Subquery:
    """Select the runs of some tasks that meet `condition`, leaving out scheduled ones whose slot is outside a span.

    No index has the time of every run, and one more would slow each. The index of slots has it for most, and it also
    leads to those that have no slot.
    """
    wanted = select(*columns).where(runs.c.task_id.in_(select(tasks.c.id).where(of_tasks)), condition)
    in_span = [*([runs.c.slot >= since] if since else []), *([runs.c.slot < until] if until else [])]
    return union_all(wanted.where(*in_span), wanted.where(runs.c.slot.is_(None))).subquery()


class HistoryQueries(Queries):
    def count_runs(self, owner: str, since: datetime, until: datetime, now: datetime) -> list[tuple[str, Status, int]]:
        """Count the owner's runs that were going at some time in a span, by task id and status."""
        found = _select_overlapping(tasks.c.owner == owner, since, until, now)
        counts = select(found.c.task_id, found.c.status, func.count()).group_by(found.c.task_id, found.c.status)
        return [(task_id, status, count) for task_id, status, count in self._rows(counts)]

    def group_runs(
        self, task_ids: Collection[str], since: datetime, until: datetime, step: timedelta, now: datetime
    ) -> list[RunGroup]:
        """Group the runs of these tasks in a span by the `step` in which each began, earliest first."""
        found = _select_overlapping(tasks.c.id.in_(task_ids), since, until, now)
        microseconds = literal(step // timedelta(microseconds=1), BigInteger, literal_execute=True)
        began = func.min(found.c.began)
        groups = select(
            found.c.task_id, found.c.status, began, func.max(found.c.ended), func.count(), func.min(found.c.id)
        ).group_by(found.c.task_id, found.c.status, type_coerce(found.c.began, BigInteger) // microseconds)
        return [RunGroup(*row) for row in self._rows(groups.order_by(began))]

    def list_unpaid_usage(self, owner: str, since: datetime) -> list[tuple[str, Usage]]:
        """Return the task id and usage of each run since then whose tokens had no cost, or no known one."""
        is_metered = exists().where(starts.c.task_id == tasks.c.id, starts.c.at >= since)
        usage = runs.c.outcome["usage"]
        is_unpaid = (func.coalesce(runs.c.outcome["usage", "cost"].as_float(), 0) == 0) & (
            runs.c.outcome["usage", "input_tokens"].as_float() > 0
        )
        found = select_runs_around(
            (tasks.c.owner == owner) & is_metered,
            since - _LONGEST_RUN,
            None,
            (runs.c.started_at >= since) & is_unpaid,
            runs.c.task_id,
            usage.label("usage"),
        )
        return [(row.task_id, Usage.from_json(row.usage)) for row in self._rows(select(found))]


def _select_overlapping(of_tasks: ColumnElement[bool], since: datetime, until: datetime, now: datetime) -> Subquery:
    """Select the runs that were going at some time in a span. One that never started is a point, when it was due."""
    began = func.coalesce(runs.c.started_at, runs.c.due_at)
    ended = case(
        (runs.c.started_at.is_(None), runs.c.due_at), else_=func.coalesce(runs.c.finished_at, literal(now, Instant))
    )
    columns = runs.c.id, runs.c.task_id, runs.c.status, began.label("began"), ended.label("ended")
    return select_runs_around(of_tasks, since - _LONGEST_RUN, until, (began < until) & (ended >= since), *columns)
