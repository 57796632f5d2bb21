"""Live runs as the scheduler needs them: each with its task, in one query, since every start and end pays for it."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple, cast

from sqlalchemy import Executable, bindparam, case, exists, func, or_, select

from remit.model.outcome import RUN_MOVES, Status
from remit.model.run import Run
from remit.model.task import Task
from remit.store.collections.base import Repository
from remit.store.collections.ready import passing_over
from remit.store.collections.runs import IS_LIVE, RUN_COLUMNS, has_status, run_from
from remit.store.collections.tasks import TASK_COLUMNS, TASK_TABLES, task_from
from remit.store.prepared import Prepared
from remit.store.schema import attempts, offers, runs, tasks

_TASK_AT = len(RUN_COLUMNS)
_PAIRS = select(*RUN_COLUMNS, *TASK_COLUMNS).select_from(TASK_TABLES.join(runs, runs.c.task_id == tasks.c.id))
_OTHER = runs.alias()
_HAS_COMPANY = exists().where(
    _OTHER.c.task_id == runs.c.task_id,
    has_status(_OTHER, *RUN_MOVES),
    ~has_status(_OTHER, Status.QUEUED) | (_OTHER.c.attempts > 0),
)
_WITH_COMPANY = _PAIRS.add_columns(_HAS_COMPANY)
_NOW = bindparam("now", type_=runs.c.start_at.type)
_READY = (
    _WITH_COMPANY.where(has_status(runs, Status.QUEUED), runs.c.start_at.is_(None) | (runs.c.start_at <= _NOW))
    .order_by(runs.c.seq)
    .limit(bindparam("limit"))
)
_AWAITS_APPROVAL = has_status(runs, Status.WAITING) & (runs.c.attempts == 0)
_IS_TIMED = has_status(runs, Status.QUEUED, Status.WAITING, Status.RETRYING) & runs.c.timed_at.is_not(None)
_OVERTAKEN_BY_TIME = _WITH_COMPANY.where(
    or_(
        has_status(runs, Status.QUEUED) & (runs.c.start_by < _NOW),
        _AWAITS_APPROVAL & (runs.c.start_by <= _NOW),
        has_status(runs, Status.RETRYING) & (runs.c.start_at <= _NOW),
    )
).limit(bindparam("limit"))
_NEXT_TIME = select(
    func.min(
        case(
            (_AWAITS_APPROVAL, runs.c.start_by),
            (has_status(runs, Status.RETRYING) | (runs.c.start_at > _NOW), runs.c.start_at),
        )
    )
).where(_IS_TIMED)
_TIMED_LATER = _WITH_COMPANY.where(_IS_TIMED, runs.c.timed_at > _NOW)
_ONE = Prepared(_WITH_COMPANY.where(runs.c.id == bindparam("run")))
_AMONG = _WITH_COMPANY.where(runs.c.id.in_(bindparam("keys")))
_WITH_LEASE = _PAIRS.add_columns(attempts.c.lease).join(
    attempts, (attempts.c.run_id == runs.c.id) & attempts.c.ended_at.is_(None)
)
_LEASED = Prepared(_WITH_LEASE.where(runs.c.id == bindparam("run")))
_LEASED_AMONG = _WITH_LEASE.where(runs.c.id.in_(bindparam("keys")))


_ITS_PLACE = select(_OTHER.c.seq).where(_OTHER.c.id == bindparam("run")).scalar_subquery()
_IS_READY = has_status(runs, Status.QUEUED) & (runs.c.start_at.is_(None) | (runs.c.start_at <= _NOW))
_AROUND = Prepared(
    select(
        func.count().filter((runs.c.attempts > 0) & (runs.c.id != bindparam("run"))),
        func.count().filter(_IS_READY & (runs.c.seq < func.coalesce(_ITS_PLACE, runs.c.seq + 1))),
    ).where(runs.c.task_id == bindparam("task"), IS_LIVE)
)


class Queued(NamedTuple):
    run: Run
    task: Task
    has_company: bool
    """Whether a run of the task is past the queue, or is back in it for a retry."""


class Queue(Repository):
    def held(
        self,
        now: datetime,
        limit: int,
        reserved_for: str | None,
        but_tasks: Collection[str],
        but_pools: Collection[str],
    ) -> list[Queued]:
        """The oldest that are ready to start and have no job, whatever their label."""
        has_no_job = runs.c.id.in_(select(offers.c.run_id).where(offers.c.job_id.is_(None)))
        ready = _READY.where(runs.c.reserved_for == reserved_for, has_no_job)
        return self._queued(passing_over(ready, but_tasks, but_pools), now=now, limit=limit)

    def among(self, run_ids: Collection[str]) -> dict[str, Queued]:
        """Those of the runs that are queued."""
        found = map(_queued, self._of_runs(_ONE, _AMONG, run_ids))
        return {each.run.id: each for each in found if each.run.status is Status.QUEUED}

    def overtaken_by_time(self, now: datetime, limit: int) -> list[Queued]:
        """Those whose time to start, or to be allowed, has run out; and those whose retry has come due."""
        return self._queued(_OVERTAKEN_BY_TIME, now=now, limit=limit)

    def ready_since(self, cutoff: datetime, after_run: str | None, limit: int) -> list[Queued]:
        """Those that were ready to start by `cutoff`, oldest first, from the one after `after_run`."""
        is_later = runs.c.seq > func.coalesce(_ITS_PLACE, 0)
        has_waited = func.coalesce(runs.c.start_at, runs.c.timed_at, runs.c.created_at) <= _NOW
        return self._queued(_READY.where(is_later, has_waited), now=cutoff, run=after_run or "", limit=limit)

    def timed_later_than(self, now: datetime) -> list[Queued]:
        return self._queued(_TIMED_LATER, now=now)

    def next_time(self, now: datetime) -> datetime | None:
        """When a delay or a wait for approval next ends."""
        return cast(datetime | None, self._rows(_NEXT_TIME, now=now)[0][0])

    def reserved(self, worker: str) -> list[Queued]:
        return self._queued(_WITH_COMPANY.where(IS_LIVE, runs.c.reserved_for == worker))

    def around(self, task_id: str, run_id: str | None, now: datetime) -> tuple[int, bool]:
        """How many of the task's other runs have begun, and whether an older one is ready."""
        [[begun, older]] = _AROUND.rows(self._connection, {"task": task_id, "run": run_id or "", "now": now})
        return begun, older > 0

    def executing_in(self, pool: str) -> int:
        counted = select(func.count()).select_from(runs.join(attempts, attempts.c.run_id == runs.c.id))
        is_open = has_status(runs, Status.RUNNING, Status.WAITING) & attempts.c.ended_at.is_(None)
        return int(self._rows(counted.where(is_open, attempts.c.pool == pool))[0][0])

    def leased(self, run_ids: Collection[str]) -> dict[str, tuple[Run, Task]]:
        """Those of the runs that have an open attempt, under its lease."""
        rows = self._of_runs(_LEASED, _LEASED_AMONG, run_ids)
        return {row[-1]: (run_from(row), task_from(row[_TASK_AT:-1])) for row in rows}

    def _of_runs(self, one: Prepared, many: Executable, run_ids: Collection[str]) -> Iterable[Sequence[Any]]:
        if self._connection.dialect.name == "sqlite":  # where a prepared statement for each is the quicker
            return (row for run_id in run_ids for row in one.rows(self._connection, {"run": run_id}))
        return self._rows_for(many, run_ids)

    def _queued(self, statement: Executable, **parameters: Any) -> list[Queued]:
        return list(map(_queued, self._rows(statement, **parameters)))


def _queued(row: Sequence[Any]) -> Queued:
    return Queued(run_from(row), task_from(row[_TASK_AT:-1]), row[-1])
