"""A transaction on a store that machines share. Its commit also carries the jobs and the news that others need."""

from collections.abc import Sequence
from contextlib import nullcontext
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from sqlalchemy import Connection, Double, bindparam, cast, column, extract, func, select, table

from remit.home import Home
from remit.model.run import Run
from remit.model.worker import Worker
from remit.store.collections.runs import Runs
from remit.store.collections.workers import Workers, worker_from
from remit.store.job_sync import Offers
from remit.store.postgres import driver_of
from remit.store.schema import workers
from remit.store.transaction import Transaction
from remit.store.undo_requests import Undoings

if TYPE_CHECKING:
    from remit.store.jobs import Jobs
    from remit.store.run_files import RunFiles

TO_SCHEDULERS, TO_HOLDERS = "remit_changes", "remit_cancels_and_answers"

_HEARTBEATS = table("procrastinate_workers", column("id"), column("last_heartbeat"))
_SECONDS = [cast(extract("epoch", each), Double) for each in (_HEARTBEATS.c.last_heartbeat, func.clock_timestamp())]
_WORKERS = select(workers, *_SECONDS).outerjoin(_HEARTBEATS, _HEARTBEATS.c.id == workers.c.heartbeat_id)
_HEARTBEAT_ID = select(_HEARTBEATS.c.id).where(
    _HEARTBEATS.c.id == workers.c.heartbeat_id, workers.c.id == bindparam("worker")
)


class SharedTransaction(Transaction):
    is_shared = True
    workers: "_Workers"

    def __init__(self, connection: Connection, now: datetime, home: Home) -> None:
        super().__init__(connection, now, home)
        self.offers = Offers(connection, lambda: self.jobs, now)
        self.runs = _Runs(connection, self.offers)
        self.workers = _Workers(connection, self)
        self.undoings = Undoings(connection, lambda: self.jobs)

    @cached_property
    def jobs(self) -> "Jobs":
        from remit.store.jobs import Jobs  # Procrastinate takes long to load, and most commands queue nothing

        return Jobs(driver_of(self._connection))

    @property
    def run_files(self) -> "RunFiles":
        from remit.store.shared_run_files import SharedRunFiles

        return SharedRunFiles(self.home, lambda: nullcontext(self))

    def prepare_commit(self) -> None:
        self.offers.follow_runs()
        for channel, is_wanted in ((TO_SCHEDULERS, self.concerns_others), (TO_HOLDERS, self.offers.concerns_holders)):
            if is_wanted:
                driver_of(self._connection).execute("SELECT pg_notify(%s, '')", [channel])


def shared(tx: Transaction) -> SharedTransaction:
    assert isinstance(tx, SharedTransaction)
    return tx


class _Runs(Runs):
    def __init__(self, connection: Connection, offers: Offers) -> None:
        super().__init__(connection)
        self._offers = offers

    def add(self, new: Sequence[Run]) -> None:
        super().add(new)
        self._offers.note(new, are_new=True)

    def save(self, changed: Sequence[Run]) -> None:
        super().save(changed)
        self._offers.note(changed, are_new=False)


class _Workers(Workers):
    """Each is a Procrastinate worker, and has no heartbeat but that one."""

    def __init__(self, connection: Connection, tx: SharedTransaction) -> None:
        super().__init__(connection)
        self._tx = tx

    def enrol(self, worker: Worker) -> int:
        """The number of its heartbeat, which is a new one if it had been struck off."""
        heartbeat_id = self.heartbeat_of(worker.id) or self._tx.jobs.register()
        self._put(worker, beat=0.0, heartbeat_id=heartbeat_id)
        return heartbeat_id

    def heartbeat_of(self, worker_id: str) -> int | None:
        return next((int(row.id) for row in self._rows(_HEARTBEAT_ID, worker=worker_id)), None)

    def remove(self, worker_id: str) -> None:
        if heartbeat_id := self.heartbeat_of(worker_id):
            self._tx.jobs.unregister(heartbeat_id)
        super().remove(worker_id)

    def all(self) -> list[Worker]:
        return [worker_from(row, row[-2] or 0.0, row[-1]) for row in self._rows(_WORKERS)]
