"""Counts for metrics and for `doctor`. Each reads an index, the tasks or what is new, and never all of the history."""

import json
from collections import Counter
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple, cast

from sqlalchemy import ColumnElement, Executable, bindparam, func, select, true

from remit.model.agents import BUILTIN
from remit.model.definition import OPENCLAW
from remit.model.delivery import DeliveryStatus
from remit.model.outcome import Status
from remit.model.task import State, Task
from remit.store.collections.base import Repository, in_a_day_of, unindexed
from remit.store.collections.runs import IS_LIVE
from remit.store.collections.tasks import CURRENT, TASKS, task_from
from remit.store.columns import AsJson
from remit.store.schema import changes, deliveries, revisions, runs, starts, tasks

_RECENT = 1_000
_KEYS = AsJson(revisions.c.definition)
_MAY_RUN = tasks.c.state.not_in([State.DELETED, State.COMPLETED])
_ENDS = select(runs.c.owner, runs.c.status, func.count()).where(runs.c.finished_at.is_not(None))
# The first key keeps the indexes by owner and status out of the plan, which would pass over every run.
_ENDS = _ENDS.group_by(unindexed(runs.c.owner), runs.c.owner, runs.c.status)


class Mark(NamedTuple):
    """A place in the history of runs."""

    seq: int
    created_at: datetime | None
    live: frozenset[int]


class Standing(NamedTuple):
    task: str
    is_failing: bool
    last_success: datetime | None


class AgentUse(NamedTuple):
    owner: str
    agent: str
    model: str
    tasks: int
    approved: int


class Figures(Repository):
    """An owner of None means everyone."""

    def tasks_by_state(self, owner: str | None) -> Counter[State]:
        return self._counted(select(tasks.c.state, func.count()).where(_of(tasks, owner)).group_by(tasks.c.state))

    def failing_tasks(self, owner: str | None) -> int:
        is_failing = (tasks.c.state == State.ENABLED) & tasks.c.incident.is_not(None)
        return int(self._value(select(func.count()).where(is_failing, _of(tasks, owner))))

    def standings(self, owner: str, limit: int) -> list[Standing]:
        """Of enabled tasks, by name."""
        won = runs.alias()
        last = select(func.max(won.c.seq)).where(won.c.task_id == tasks.c.id, won.c.status == Status.SUCCEEDED)
        wanted = (
            select(tasks.c.name, tasks.c.incident.is_not(None), runs.c.finished_at)
            .select_from(tasks.outerjoin(runs, runs.c.seq == last.correlate(tasks).scalar_subquery()))
            .where(tasks.c.owner == owner, tasks.c.state == State.ENABLED)
        )
        return [Standing(*row) for row in self._rows(wanted.order_by(tasks.c.name).limit(limit))]

    def live_runs(self, owner: str | None) -> Counter[Status]:
        return self._counted(
            select(runs.c.status, func.count()).where(IS_LIVE, _of(runs, owner)).group_by(runs.c.status)
        )

    def first_slot(self, owner: str | None) -> datetime | None:
        wanted = select(func.min(tasks.c.next_run_at)).where(tasks.c.next_run_at.is_not(None), _of(tasks, owner))
        return cast(datetime | None, self._value(wanted))

    def queued_since(self, owner: str | None) -> datetime | None:
        since = func.min(func.coalesce(runs.c.start_at, runs.c.created_at))
        return cast(datetime | None, self._value(select(since).where(runs.c.status == Status.QUEUED, _of(runs, owner))))

    def undelivered(self, owner: str | None) -> Counter[DeliveryStatus]:
        is_open = deliveries.c.status.in_([DeliveryStatus.PENDING, DeliveryStatus.DEAD])
        wanted = select(deliveries.c.status, func.count()).join(tasks).where(is_open, _of(tasks, owner))
        return self._counted(wanted.group_by(deliveries.c.status))

    def troubled_channels(self) -> Counter[tuple[str, DeliveryStatus]]:
        """Dead letters, and messages that wait after a failed try."""
        is_open = deliveries.c.status.in_([DeliveryStatus.PENDING, DeliveryStatus.DEAD])
        keys = deliveries.c["channel", "status"]
        wanted = select(*keys, func.count()).where(is_open, deliveries.c.error.is_not(None)).group_by(*keys)
        return Counter({(row[0], row[1]): row[2] for row in self._rows(wanted)})

    def day_cost(self, owner: str, now: datetime) -> float:
        """One owner's part of what the budget for all tasks counts."""
        in_a_day = in_a_day_of(starts.c.at, now)
        return float(self._value(select(func.sum(starts.c.cost)).join(tasks).where(in_a_day, _of(tasks, owner))) or 0)

    def mark(self) -> Mark:
        newest = self._rows(select(runs.c.seq, runs.c.created_at).order_by(runs.c.seq.desc()).limit(1))
        seq, created_at = newest[0] if newest else (0, None)
        return Mark(seq, created_at, frozenset(row.seq for row in self._rows(select(runs.c.seq).where(IS_LIVE))))

    def finished_since(self, mark: Mark) -> Counter[tuple[str, Status]]:
        """By owner and status."""
        # When the newest runs are removed, their numbers are given out again.
        known = select(runs.c.seq).where(runs.c.seq <= mark.seq, runs.c.created_at <= bindparam("then"))
        last = self._rows(known.order_by(runs.c.seq.desc()).limit(1), then=mark.created_at)
        seq = last[0].seq if last else 0
        were_live = [each for each in mark.live if each <= seq]
        counts: Counter[tuple[str, Status]] = Counter()
        for owner, status, count in (
            *self._rows(_ENDS.where(runs.c.seq > seq)),
            *self._rows_for(_ENDS.where(runs.c.seq.in_(bindparam("keys"))), were_live),
        ):
            counts[owner, status] += count
        return counts

    def latest_time(self) -> datetime | None:
        """The furthest that the clock had got, among the last changes and runs."""
        newest = (
            select(column.label("at")).order_by(column.table.c.seq.desc()).limit(_RECENT).subquery()
            for column in (changes.c.at, runs.c.created_at)
        )
        return max(filter(None, (self._value(select(func.max(each.c.at))) for each in newest)), default=None)

    def agent_uses(self) -> list[AgentUse]:
        """Not of OpenClaw, which reaches its models by itself."""
        keys = (tasks.c.owner, _KEYS["agent"].as_string().label("agent"), _KEYS["model"].as_string().label("model"))
        wanted = select(*keys, func.count(), func.count(tasks.c.grant_id)).select_from(CURRENT)
        wanted = wanted.where(_MAY_RUN, keys[1] != OPENCLAW)
        return [AgentUse(*row) for row in self._rows(wanted.group_by(*keys).order_by(*keys))]

    def tasks_of_other_agents(self) -> list[Task]:
        """Other than the built-in one."""
        wanted = TASKS.where(_MAY_RUN, _KEYS["agent"].as_string() != BUILTIN)
        return [task_from(row) for row in self._rows(wanted.order_by(tasks.c.owner, tasks.c.name))]

    def approved_with_destinations(self) -> list[Task]:
        """Those with a grant that have a model or a repository."""
        reaches_out = _KEYS["agent"].as_string().is_not(None) | _KEYS["repository"].as_string().is_not(None)
        wanted = TASKS.where(_MAY_RUN, tasks.c.grant_id.is_not(None), reaches_out)
        return [task_from(row) for row in self._rows(wanted.order_by(tasks.c.owner, tasks.c.name))]

    def channels_in_use(self) -> Collection[str]:
        lists = select(_KEYS["notify", "to"].as_string()).select_from(CURRENT).where(_MAY_RUN).distinct()
        return {name for row in self._rows(lists) for name in json.loads(row[0] or "[]")}

    def _value(self, statement: Executable) -> Any:
        return self._rows(statement)[0][0]

    def _counted(self, statement: Executable) -> Counter[Any]:
        return Counter({row[0]: row[1] for row in self._rows(statement)})


def _of(table: Any, owner: str | None) -> ColumnElement[bool]:
    return true() if owner is None else unindexed(table.c.owner) == owner
