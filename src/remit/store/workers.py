"""The Remit processes that are, or lately were, at work on this store."""

from sqlalchemy import bindparam, delete, insert, select, update

from remit.model.worker import Worker
from remit.store.repository import Repository
from remit.store.schema import workers

_ALL = select(workers)
_BEAT = update(workers).where(workers.c.id == bindparam("worker"))


class Workers(Repository):
    def beat(self, worker: Worker) -> None:
        """Register the worker, or renew it, and with it all of its leases."""
        if not self._connection.execute(_BEAT, {"worker": worker.id, "beat": worker.beat}).rowcount:
            self._write(insert(workers), [vars(worker)])

    def remove(self, worker_id: str) -> None:
        self._connection.execute(delete(workers).where(workers.c.id == worker_id))

    def all(self) -> list[Worker]:
        return [Worker(**row._asdict()) for row in self._rows(_ALL)]
