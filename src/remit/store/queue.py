"""Live runs as the scheduler needs them: each with its task, in one query, since every start and end pays for it."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Executable, bindparam, exists, select

from remit.model.outcome import Status
from remit.model.run import Run
from remit.model.task import Task
from remit.store.repository import Repository
from remit.store.runs import RUN_COLUMNS, run_from
from remit.store.schema import attempts, runs, tasks
from remit.store.tasks import TASK_COLUMNS, TASK_TABLES, task_from

_TASK_AT = len(RUN_COLUMNS)
_PAIRS = select(*RUN_COLUMNS, *TASK_COLUMNS).select_from(TASK_TABLES.join(runs, runs.c.task_id == tasks.c.id))
_OTHER = runs.alias()
_IS_BUSY = exists().where(_OTHER.c.task_id == runs.c.task_id, _OTHER.c.status == Status.RUNNING)
_QUEUED = (
    _PAIRS.add_columns(_IS_BUSY).where(runs.c.status == Status.QUEUED).order_by(runs.c.seq).limit(bindparam("limit"))
)
_OPEN_TO_ALL = _QUEUED.where(runs.c.reserved_for.is_(None))
_RESERVED = _QUEUED.where(runs.c.reserved_for == bindparam("worker"))
_OVERDUE = _QUEUED.where(runs.c.start_by < bindparam("now"))
_LEASED = (
    _PAIRS.add_columns(attempts.c.lease)
    .join(attempts, (attempts.c.run_id == runs.c.id) & attempts.c.ended_at.is_(None))
    .where(runs.c.id.in_(bindparam("keys")))
)


class Queued(NamedTuple):
    run: Run
    task: Task
    busy: bool
    """Whether another run of the task is running."""


class Queue(Repository):
    def oldest(self, limit: int, reserved_for: str | None = None) -> list[Queued]:
        if reserved_for:
            return self._queued(_RESERVED, worker=reserved_for, limit=limit)
        return self._queued(_OPEN_TO_ALL, limit=limit)

    def overdue(self, now: datetime, limit: int) -> list[Queued]:
        return self._queued(_OVERDUE, now=now, limit=limit)

    def leased(self, run_ids: Collection[str]) -> dict[str, tuple[Run, Task]]:
        """Those of the runs that have an open attempt, under its lease."""
        return {row[-1]: (run_from(row), task_from(row[_TASK_AT:-1])) for row in self._rows_for(_LEASED, run_ids)}

    def _queued(self, statement: Executable, **parameters: Any) -> list[Queued]:
        rows = self._rows(statement, **parameters)
        return [Queued(run_from(row), task_from(row[_TASK_AT:-1]), row[-1]) for row in rows]
