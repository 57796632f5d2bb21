"""A transaction on a shared (PostgreSQL) store.

Its commit also updates the runs' Procrastinate jobs, and notifies the other workers.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from sqlalchemy import Connection, Double, bindparam, cast, column, extract, func, select, table

from remit.home import Home
from remit.model.run import Run
from remit.model.worker import Worker
from remit.store.collections.runs import RunQueries
from remit.store.collections.workers import WorkerQueries, worker_from_row
from remit.store.job_sync import JobSync
from remit.store.postgres_driver import get_driver
from remit.store.schema import workers
from remit.store.transaction import Transaction
from remit.store.undo_requests import UndoRequestQueries

if TYPE_CHECKING:
    from remit.store.jobs import JobQueue
    from remit.store.run_files import RunFiles

CHANGES_CHANNEL = "remit_changes"
"""The NOTIFY channel that tells workers of new work."""
CANCELS_CHANNEL = "remit_cancels_and_answers"
"""The NOTIFY channel that tells workers that an executing run has been cancelled, or its question answered."""

_HEARTBEATS = table("procrastinate_workers", column("id"), column("last_heartbeat"))
_HEARTBEAT_AND_NOW = [
    cast(extract("epoch", instant), Double) for instant in (_HEARTBEATS.c.last_heartbeat, func.clock_timestamp())
]
_WORKERS = select(workers, *_HEARTBEAT_AND_NOW).outerjoin(_HEARTBEATS, _HEARTBEATS.c.id == workers.c.heartbeat_id)
_HEARTBEAT_ID = select(_HEARTBEATS.c.id).where(
    _HEARTBEATS.c.id == workers.c.heartbeat_id, workers.c.id == bindparam("worker")
)


class SharedTransaction(Transaction):
    """A transaction that also keeps Procrastinate's jobs and heartbeats in step with the store."""

    is_shared = True
    workers: "_SharedWorkerQueries"

    def __init__(self, connection: Connection, now: datetime, home: Home) -> None:
        super().__init__(connection, now, home)
        self.job_sync = JobSync(connection, lambda: self.jobs, now)
        self.runs = _SharedRunQueries(connection, self.job_sync)
        self.workers = _SharedWorkerQueries(connection, self)
        self.undo_requests = UndoRequestQueries(connection, lambda: self.jobs)

    @cached_property
    def jobs(self) -> "JobQueue":
        from remit.store.jobs import JobQueue  # Procrastinate takes long to load, and most commands queue nothing

        return JobQueue(get_driver(self._connection))

    @property
    def run_files(self) -> "RunFiles":
        from remit.store.shared_run_files import SharedRunFiles

        return SharedRunFiles(self.home, lambda: nullcontext(self))

    def prepare_commit(self) -> None:
        self.job_sync.flush()
        for channel, should_notify in (
            (CHANGES_CHANNEL, self.should_wake_workers),
            (CANCELS_CHANNEL, self.job_sync.has_cancels_or_answers),
        ):
            if should_notify:
                get_driver(self._connection).execute("SELECT pg_notify(%s, '')", [channel])


def as_shared(tx: Transaction) -> SharedTransaction:
    """Narrow the type of a transaction that is known to be on a shared store."""
    assert isinstance(tx, SharedTransaction)
    return tx


class _SharedRunQueries(RunQueries):
    """Run queries that report each added or saved run to `JobSync`."""

    def __init__(self, connection: Connection, job_sync: JobSync) -> None:
        super().__init__(connection)
        self._job_sync = job_sync

    def add(self, new: Sequence[Run]) -> None:
        super().add(new)
        self._job_sync.track_runs(new, are_new=True)

    def save(self, changed: Sequence[Run]) -> None:
        super().save(changed)
        self._job_sync.track_runs(changed, are_new=False)


class _SharedWorkerQueries(WorkerQueries):
    """Worker queries for a shared store, where a worker's only heartbeat is its Procrastinate worker's."""

    def __init__(self, connection: Connection, tx: SharedTransaction) -> None:
        super().__init__(connection)
        self._tx = tx

    def register(self, worker: Worker) -> int:
        """Record the worker and return its Procrastinate id, which is a new one if it had been unregistered."""
        heartbeat_id = self.get_heartbeat_id(worker.id) or self._tx.jobs.register_worker()
        self._upsert(worker, beat=0.0, heartbeat_id=heartbeat_id)
        return heartbeat_id

    def get_heartbeat_id(self, worker_id: str) -> int | None:
        """Return the worker's Procrastinate id, or None if it is not registered there."""
        return next((int(row.id) for row in self._rows(_HEARTBEAT_ID, worker=worker_id)), None)

    def remove(self, worker_id: str) -> None:
        if heartbeat_id := self.get_heartbeat_id(worker_id):
            self._tx.jobs.unregister_worker(heartbeat_id)
        super().remove(worker_id)

    def list_all(self) -> list[Worker]:
        return [worker_from_row(row, row[-2] or 0.0, row[-1]) for row in self._rows(_WORKERS)]
