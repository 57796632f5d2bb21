"""The scheduler's queries on live runs. Each run is read with its task in one query, as every start and end does so."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple, cast

from sqlalchemy import Executable, bindparam, case, exists, func, or_, select

from remit.model.outcome import RUN_TRANSITIONS, Status
from remit.model.run import Run
from remit.model.task import Task
from remit.store.collections.base import Queries
from remit.store.collections.ready_runs import exclude_blocked
from remit.store.collections.runs import IS_LIVE, RUN_COLUMNS, has_status, is_trial, run_from_row
from remit.store.collections.tasks import TASK_COLUMNS, TASK_TABLES, task_from_row
from remit.store.prepared import PreparedStatement
from remit.store.schema import attempts, offers, runs, tasks

_TASK_OFFSET = len(RUN_COLUMNS)
_RUNS_WITH_TASKS = select(*RUN_COLUMNS, *TASK_COLUMNS).select_from(TASK_TABLES.join(runs, runs.c.task_id == tasks.c.id))
_OTHER = runs.alias()
_HAS_STARTED_RUN = exists().where(
    _OTHER.c.task_id == runs.c.task_id,
    has_status(_OTHER, *RUN_TRANSITIONS),
    ~has_status(_OTHER, Status.QUEUED) | (_OTHER.c.attempts > 0) | is_trial(_OTHER),
)
_QUEUED_RUNS = _RUNS_WITH_TASKS.add_columns(_HAS_STARTED_RUN)
_NOW = bindparam("now", type_=runs.c.start_at.type)
_READY = (
    _QUEUED_RUNS.where(has_status(runs, Status.QUEUED), runs.c.start_at.is_(None) | (runs.c.start_at <= _NOW))
    .order_by(runs.c.seq)
    .limit(bindparam("limit"))
)
_AWAITS_APPROVAL = has_status(runs, Status.WAITING) & (runs.c.attempts == 0)
_IS_TIMED = has_status(runs, Status.QUEUED, Status.WAITING, Status.RETRYING) & runs.c.timed_at.is_not(None)
_TIMER_EXPIRED = _QUEUED_RUNS.where(
    or_(
        has_status(runs, Status.QUEUED) & (runs.c.start_by < _NOW),
        _AWAITS_APPROVAL & (runs.c.start_by <= _NOW),
        has_status(runs, Status.RETRYING) & (runs.c.start_at <= _NOW),
    )
).limit(bindparam("limit"))
_NEXT_TIMER = select(
    func.min(
        case(
            (_AWAITS_APPROVAL, runs.c.start_by),
            (has_status(runs, Status.RETRYING) | (runs.c.start_at > _NOW), runs.c.start_at),
        )
    )
).where(_IS_TIMED)
_TIMED_LATER = _QUEUED_RUNS.where(_IS_TIMED, runs.c.timed_at > _NOW)
_BY_ID = PreparedStatement(_QUEUED_RUNS.where(runs.c.id == bindparam("run")))
_BY_IDS = _QUEUED_RUNS.where(runs.c.id.in_(bindparam("keys")))
_WITH_LEASE = _RUNS_WITH_TASKS.add_columns(attempts.c.lease).join(
    attempts, (attempts.c.run_id == runs.c.id) & attempts.c.ended_at.is_(None)
)
_LEASED_BY_ID = PreparedStatement(_WITH_LEASE.where(runs.c.id == bindparam("run")))
_LEASED_BY_IDS = _WITH_LEASE.where(runs.c.id.in_(bindparam("keys")))


_SEQ_OF_RUN = select(_OTHER.c.seq).where(_OTHER.c.id == bindparam("run")).scalar_subquery()
_IS_READY = has_status(runs, Status.QUEUED) & (runs.c.start_at.is_(None) | (runs.c.start_at <= _NOW))
_OVERLAP = PreparedStatement(
    select(
        func.count().filter((runs.c.attempts > 0) & (runs.c.id != bindparam("run"))),
        func.count().filter(_IS_READY & (runs.c.seq < func.coalesce(_SEQ_OF_RUN, runs.c.seq + 1))),
        func.count().filter(is_trial(runs) & (runs.c.id != bindparam("run"))),
    ).where(runs.c.task_id == bindparam("task"), IS_LIVE)
)


class QueuedRun(NamedTuple):
    """A run that is waiting to start or to go on, with its task."""

    run: Run
    task: Task
    has_started_run: bool
    """Whether a live run of the task has left the queue, is back in it for a retry, or is a trial."""


class QueueQueries(Queries):
    def list_held(
        self,
        now: datetime,
        limit: int,
        reserved_for: str | None,
        except_tasks: Collection[str],
        except_pools: Collection[str],
    ) -> list[QueuedRun]:
        """Return the oldest runs that are ready to start and have no Procrastinate job, whatever their label."""
        has_no_job = runs.c.id.in_(select(offers.c.run_id).where(offers.c.job_id.is_(None)))
        ready = _READY.where(runs.c.reserved_for == reserved_for, has_no_job)
        return self._list_queued(exclude_blocked(ready, except_tasks, except_pools), now=now, limit=limit)

    def get_queued(self, run_ids: Collection[str]) -> dict[str, QueuedRun]:
        """Return those of the given runs that are queued, by id."""
        found = map(_queued_from_row, self._rows_for_runs(_BY_ID, _BY_IDS, run_ids))
        return {queued.run.id: queued for queued in found if queued.run.status is Status.QUEUED}

    def list_timer_expired(self, now: datetime, limit: int) -> list[QueuedRun]:
        """Return the runs whose time to start or to be allowed has run out, and those whose retry has come due."""
        return self._list_queued(_TIMER_EXPIRED, now=now, limit=limit)

    def list_ready_since(self, cutoff: datetime, after_run: str | None, limit: int) -> list[QueuedRun]:
        """Return the runs that were ready to start by `cutoff`, oldest first, from the one after `after_run`."""
        is_later = runs.c.seq > func.coalesce(_SEQ_OF_RUN, 0)
        has_waited = func.coalesce(runs.c.start_at, runs.c.timed_at, runs.c.created_at) <= _NOW
        return self._list_queued(_READY.where(is_later, has_waited), now=cutoff, run=after_run or "", limit=limit)

    def list_timed_after(self, now: datetime) -> list[QueuedRun]:
        """Return the runs whose timer was set later than `now`, which shows that the clock has been set back."""
        return self._list_queued(_TIMED_LATER, now=now)

    def get_next_timer(self, now: datetime) -> datetime | None:
        """Return when a delay or a wait for approval next ends."""
        return cast(datetime | None, self._rows(_NEXT_TIMER, now=now)[0][0])

    def list_reserved_for(self, worker: str) -> list[QueuedRun]:
        """Return the live runs that only this worker may start."""
        return self._list_queued(_QUEUED_RUNS.where(IS_LIVE, runs.c.reserved_for == worker))

    def get_overlap(self, task_id: str, run_id: str | None, now: datetime) -> tuple[int, bool, bool]:
        """Describe the task's other live runs: how many have begun, if an older one is ready, and if one is a trial."""
        [[begun, older, trials]] = _OVERLAP.rows(self._connection, {"task": task_id, "run": run_id or "", "now": now})
        return begun, older > 0, trials > 0

    def count_executing_in_pool(self, pool: str) -> int:
        count = select(func.count()).select_from(runs.join(attempts, attempts.c.run_id == runs.c.id))
        is_open = has_status(runs, Status.RUNNING, Status.WAITING) & attempts.c.ended_at.is_(None)
        return int(self._rows(count.where(is_open, attempts.c.pool == pool))[0][0])

    def get_leased(self, run_ids: Collection[str]) -> dict[str, tuple[Run, Task]]:
        """Return those of the runs that have an open attempt, each with its task, keyed by the attempt's lease."""
        rows = self._rows_for_runs(_LEASED_BY_ID, _LEASED_BY_IDS, run_ids)
        return {row[-1]: (run_from_row(row), task_from_row(row[_TASK_OFFSET:-1])) for row in rows}

    def _rows_for_runs(
        self, by_id: PreparedStatement, by_ids: Executable, run_ids: Collection[str]
    ) -> Iterable[Sequence[Any]]:
        if self._connection.dialect.name == "sqlite":  # on SQLite, one prepared query per run is quicker
            return (row for run_id in run_ids for row in by_id.rows(self._connection, {"run": run_id}))
        return self._rows_for_keys(by_ids, run_ids)

    def _list_queued(self, statement: Executable, **parameters: Any) -> list[QueuedRun]:
        return list(map(_queued_from_row, self._rows(statement, **parameters)))


def _queued_from_row(row: Sequence[Any]) -> QueuedRun:
    return QueuedRun(run_from_row(row), task_from_row(row[_TASK_OFFSET:-1]), row[-1])
