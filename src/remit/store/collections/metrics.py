"""Counts and summaries for the metrics endpoint and for `remit doctor`.

Each query reads an index, the tasks or only the new runs, and never all of the history.
"""

import json
from collections import Counter
from datetime import datetime
from typing import Any, NamedTuple, cast

from sqlalchemy import ColumnElement, Executable, bindparam, func, select, true

from remit.model.agents import BUILTIN
from remit.model.delivery import DeliveryStatus
from remit.model.engines import REMOTE_AGENTS
from remit.model.outcome import Status
from remit.model.task import State, Task
from remit.model.task_options import Notify
from remit.store.collections.base import Queries, is_within_a_day, unindexed
from remit.store.collections.runs import IS_LIVE, is_trial
from remit.store.collections.tasks import TASKS, TASKS_WITH_REVISION, task_from_row
from remit.store.columns import AsJson
from remit.store.schema import changes, deliveries, revisions, runs, starts, tasks

_RECENT_ROWS = 1_000
_DEFINITION = AsJson(revisions.c.definition)
_MAY_RUN = tasks.c.state.not_in([State.DELETED, State.COMPLETED])
_FINISHED_COUNTS = select(runs.c.owner, runs.c.status, func.count()).where(
    runs.c.finished_at.is_not(None), ~is_trial(runs)
)
# The first key keeps the indexes by owner and status out of the plan, which would pass over every run.
_FINISHED_COUNTS = _FINISHED_COUNTS.group_by(unindexed(runs.c.owner), runs.c.owner, runs.c.status)
_QUEUED_BY_LABEL = (
    select(tasks.c.runs_on, func.count())
    .select_from(runs.join(tasks, tasks.c.id == runs.c.task_id))
    .where(runs.c.status == Status.QUEUED, runs.c.reserved_for.is_(None))
    .group_by(tasks.c.runs_on)
)


class RunCursor(NamedTuple):
    """A point in the history of runs, from which those that finish later can be counted."""

    seq: int
    """The newest run's place in the order of arrival, or 0."""
    created_at: datetime | None
    live: frozenset[int]
    """The `seq` of each run that had not finished."""


class TaskHealth(NamedTuple):
    """Whether a task has an incident open, and when it last succeeded."""

    task: str
    is_failing: bool
    last_success: datetime | None


class AgentUse(NamedTuple):
    """How many of an owner's tasks use one agent and model, and how many of those have a grant."""

    owner: str
    agent: str
    model: str
    tasks: int
    approved: int


class MetricQueries(Queries):
    """Read-only summaries. Where `owner` is None, they cover every owner."""

    def count_tasks_by_state(self, owner: str | None) -> Counter[State]:
        return self._count_groups(
            select(tasks.c.state, func.count()).where(_is_owned_by(tasks, owner)).group_by(tasks.c.state)
        )

    def count_failing_tasks(self, owner: str | None) -> int:
        is_failing = (tasks.c.state == State.ENABLED) & tasks.c.incident.is_not(None)
        return int(self._scalar(select(func.count()).where(is_failing, _is_owned_by(tasks, owner))))

    def list_task_health(self, owner: str, limit: int) -> list[TaskHealth]:
        """Return the health of the owner's enabled tasks, in order of name."""
        succeeded = runs.alias()
        last_success = select(func.max(succeeded.c.seq)).where(
            succeeded.c.task_id == tasks.c.id, succeeded.c.status == Status.SUCCEEDED, ~is_trial(succeeded)
        )
        query = (
            select(tasks.c.name, tasks.c.incident.is_not(None), runs.c.finished_at)
            .select_from(tasks.outerjoin(runs, runs.c.seq == last_success.correlate(tasks).scalar_subquery()))
            .where(tasks.c.owner == owner, tasks.c.state == State.ENABLED)
        )
        return [TaskHealth(*row) for row in self._rows(query.order_by(tasks.c.name).limit(limit))]

    def count_live_runs(self, owner: str | None) -> Counter[Status]:
        return self._count_groups(
            select(runs.c.status, func.count()).where(IS_LIVE, _is_owned_by(runs, owner)).group_by(runs.c.status)
        )

    def count_queued_by_label(self, owner: str | None) -> dict[str | None, int]:
        """Count the queued runs that are not reserved for one worker, by their task's `runs_on` label."""
        query = _QUEUED_BY_LABEL.where(unindexed(runs.c.owner) == owner) if owner else _QUEUED_BY_LABEL
        return {row[0]: row[1] for row in self._rows(query)}

    def get_earliest_slot(self, owner: str | None) -> datetime | None:
        """Return the earliest slot for which any task is planned."""
        query = select(func.min(tasks.c.next_run_at)).where(
            tasks.c.next_run_at.is_not(None), _is_owned_by(tasks, owner)
        )
        return cast(datetime | None, self._scalar(query))

    def get_oldest_queued_time(self, owner: str | None) -> datetime | None:
        """Return the earliest time from which a queued run has been ready to start."""
        since = func.min(func.coalesce(runs.c.start_at, runs.c.created_at))
        return cast(
            datetime | None,
            self._scalar(select(since).where(runs.c.status == Status.QUEUED, _is_owned_by(runs, owner))),
        )

    def count_undelivered(self, owner: str | None) -> Counter[DeliveryStatus]:
        is_open = deliveries.c.status.in_([DeliveryStatus.PENDING, DeliveryStatus.DEAD])
        query = select(deliveries.c.status, func.count()).where(
            is_open, *([deliveries.c.owner == owner] if owner else [])
        )
        return self._count_groups(query.group_by(deliveries.c.status))

    def sum_day_cost(self, owner: str, now: datetime) -> float:
        """Return one owner's part of the last day's spending, as the budget for all tasks counts it."""
        in_a_day = is_within_a_day(starts.c.at, now)
        return float(
            self._scalar(select(func.sum(starts.c.cost)).join(tasks).where(in_a_day, _is_owned_by(tasks, owner))) or 0
        )

    def get_run_cursor(self) -> RunCursor:
        newest = self._rows(select(runs.c.seq, runs.c.created_at).order_by(runs.c.seq.desc()).limit(1))
        seq, created_at = newest[0] if newest else (0, None)
        return RunCursor(seq, created_at, frozenset(row.seq for row in self._rows(select(runs.c.seq).where(IS_LIVE))))

    def count_finished_since(self, cursor: RunCursor) -> Counter[tuple[str, Status]]:
        """Count the runs that have finished since `cursor`, by owner and status."""
        # When the newest runs are removed, their numbers are given out again.
        known = select(runs.c.seq).where(runs.c.seq <= cursor.seq, runs.c.created_at <= bindparam("then"))
        last = self._rows(known.order_by(runs.c.seq.desc()).limit(1), then=cursor.created_at)
        seq = last[0].seq if last else 0
        were_live = [live_seq for live_seq in cursor.live if live_seq <= seq]
        counts: Counter[tuple[str, Status]] = Counter()
        for owner, status, count in (
            *self._rows(_FINISHED_COUNTS.where(runs.c.seq > seq)),
            *self._rows_for_keys(_FINISHED_COUNTS.where(runs.c.seq.in_(bindparam("keys"))), were_live),
        ):
            counts[owner, status] += count
        return counts

    def get_latest_time(self) -> datetime | None:
        """Return the latest time on any recent change or run, which is the furthest that the clock has got."""
        newest = (
            select(column.label("at")).order_by(column.table.c.seq.desc()).limit(_RECENT_ROWS).subquery()
            for column in (changes.c.at, runs.c.created_at)
        )
        return max(filter(None, (self._scalar(select(func.max(recent.c.at))) for recent in newest)), default=None)

    def list_agent_uses(self) -> list[AgentUse]:
        """Count the tasks by owner, agent and model or fallback. Remote agents, which reach their own, are left out."""
        keys = (
            tasks.c.owner,
            _DEFINITION["agent"].as_string().label("agent"),
            _DEFINITION["model"].as_string().label("model"),
        )
        query = select(*keys, func.count(), func.count(tasks.c.grant_id)).select_from(TASKS_WITH_REVISION)
        query = query.where(_MAY_RUN, keys[1].not_in(REMOTE_AGENTS))
        return [
            AgentUse(owner, agent, model, *counts)
            for owner, agent, stored, *counts in self._rows(query.group_by(*keys).order_by(*keys))
            for model in (json.loads(stored) if stored.startswith('["') else [stored])
        ]

    def list_external_agent_tasks(self) -> list[Task]:
        """Return the tasks that may still run and use an agent other than the built-in one."""
        query = TASKS.where(_MAY_RUN, _DEFINITION["agent"].as_string() != BUILTIN)
        return [task_from_row(row) for row in self._rows(query.order_by(tasks.c.owner, tasks.c.name))]

    def list_approved_with_destinations(self) -> list[Task]:
        """Return the tasks that have a grant, may still run, and use a model or a repository."""
        reaches_out = _DEFINITION["agent"].as_string().is_not(None) | _DEFINITION["repository"].as_string().is_not(None)
        query = TASKS.where(_MAY_RUN, tasks.c.grant_id.is_not(None), reaches_out)
        return [task_from_row(row) for row in self._rows(query.order_by(tasks.c.owner, tasks.c.name))]

    def list_notify_keys(self, owner: str | None) -> list[tuple[str, str, State, Notify | None]]:
        """Return the owner, name, state and `notify` of each task that may still run: one owner's, or everyone's."""
        query = select(*tasks.c["owner", "name", "state"], _DEFINITION["notify"].as_string().label("notify"))
        rows = self._rows(
            query.select_from(TASKS_WITH_REVISION).where(_MAY_RUN, _is_owned_by(tasks, owner)).order_by(tasks.c.name)
        )
        return [
            (row.owner, row.name, row.state, row.notify and Notify.from_json(json.loads(row.notify))) for row in rows
        ]

    def _scalar(self, statement: Executable) -> Any:
        return self._rows(statement)[0][0]

    def _count_groups(self, statement: Executable) -> Counter[Any]:
        return Counter({row[0]: row[1] for row in self._rows(statement)})


def _is_owned_by(table: Any, owner: str | None) -> ColumnElement[bool]:
    return true() if owner is None else unindexed(table.c.owner) == owner
