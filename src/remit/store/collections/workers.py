"""Queries on workers: the Remit processes that are, or lately were, starting runs from this store."""

import time
from typing import Any

from sqlalchemy import bindparam, delete, insert, select, update

from remit.model.worker import Worker
from remit.store.collections.base import AnyRow, Queries
from remit.store.prepared import PreparedStatement
from remit.store.schema import workers

_ABOUT_FIELDS = (
    "host",
    "node",
    "labels",
    "sandbox",
    "places",
    "is_draining",
    "lease",
    "ceiling",
    "has_left_store",
    "is_outdated",
)
"""The fields of `Worker` that are stored together in the JSON column `about`."""
_ALL = select(workers)
_BEAT = PreparedStatement(select(workers.c.beat).where(workers.c.id == bindparam("worker")))
_UPDATE = update(workers).where(workers.c.id == bindparam("worker"))


class WorkerQueries(Queries):
    def record_heartbeat(self, worker: Worker) -> None:
        """Register the worker or renew its heartbeat, which renews all of its leases."""
        self._upsert(worker, beat=worker.beat)

    def get_heartbeat(self, worker_id: str) -> float | None:
        return next((float(beat) for (beat,) in _BEAT.rows(self._connection, {"worker": worker_id})), None)

    def remove(self, worker_id: str) -> None:
        self._connection.execute(delete(workers).where(workers.c.id == worker_id))

    def list_all(self) -> list[Worker]:
        return [worker_from_row(row, row.beat, time.monotonic()) for row in self._rows(_ALL)]

    def _upsert(self, worker: Worker, **columns: Any) -> None:
        columns["about"] = {name: getattr(worker, name) for name in _ABOUT_FIELDS}
        if not self._connection.execute(_UPDATE, {"worker": worker.id, **columns}).rowcount:
            self._write(insert(workers), [{"id": worker.id, "role": worker.role, **columns}])


def worker_from_row(row: AnyRow, heartbeat: float, now: float) -> Worker:
    """Build a worker from its row. `heartbeat` and `now` must be readings of the same clock."""
    # A newer Remit, to which this one is handing over, may store fields that this one does not know.
    about: dict[str, Any] = {name: value for name, value in (row.about or {}).items() if name in _ABOUT_FIELDS}
    about["labels"] = tuple(about.get("labels", ()))
    return Worker(row.id, row.role, heartbeat, **about, silence=now - heartbeat)
