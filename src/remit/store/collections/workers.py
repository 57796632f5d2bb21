"""The Remit processes that are, or lately were, at work on this store."""

import time
from typing import Any

from sqlalchemy import bindparam, delete, insert, select, update

from remit.model.worker import Worker
from remit.store.collections.base import AnyRow, Repository
from remit.store.prepared import Prepared
from remit.store.schema import workers

_ABOUT = (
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
_ALL = select(workers)
_BEAT = Prepared(select(workers.c.beat).where(workers.c.id == bindparam("worker")))
_UPDATE = update(workers).where(workers.c.id == bindparam("worker"))


class Workers(Repository):
    def beat(self, worker: Worker) -> None:
        """Register the worker, or renew it, and with it all of its leases."""
        self._put(worker, beat=worker.beat)

    def beat_of(self, worker_id: str) -> float | None:
        return next((float(beat) for (beat,) in _BEAT.rows(self._connection, {"worker": worker_id})), None)

    def remove(self, worker_id: str) -> None:
        self._connection.execute(delete(workers).where(workers.c.id == worker_id))

    def all(self) -> list[Worker]:
        return [worker_from(row, row.beat, time.monotonic()) for row in self._rows(_ALL)]

    def _put(self, worker: Worker, **columns: Any) -> None:
        columns["about"] = {name: getattr(worker, name) for name in _ABOUT}
        if not self._connection.execute(_UPDATE, {"worker": worker.id, **columns}).rowcount:
            self._write(insert(workers), [{"id": worker.id, "role": worker.role, **columns}])


def worker_from(row: AnyRow, beat: float, now: float) -> Worker:
    # A newer Remit, to which this one is handing over, may say more of itself.
    about: dict[str, Any] = {name: value for name, value in (row.about or {}).items() if name in _ABOUT}
    about["labels"] = tuple(about.get("labels", ()))
    return Worker(row.id, row.role, beat, **about, silence=now - beat)
