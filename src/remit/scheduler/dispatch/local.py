"""On one machine, each worker reads the queue for itself, and renews its lease as it signs on."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from remit.model.run import Attempt
from remit.model.worker import Role, Worker
from remit.presence import BEAT_SECONDS
from remit.scheduler.dispatch.port import LinedUp
from remit.store import Queued, Store, Transaction


class LocalDispatcher:
    term = 0
    """It never changes, since whoever takes a worker's runs ends its runners first."""

    def __init__(self, store: Store, me: Worker) -> None:
        self._store = store
        self._me = me

    @contextmanager
    def signing_on(self, worker: Worker) -> Iterator[Transaction]:
        with self._store.write() as tx:
            self._beat(tx, worker)
            yield tx

    def line_up(self, tx: Transaction) -> LinedUp:
        if time.monotonic() - self._me.beat > BEAT_SECONDS:
            self._beat(tx, self._me)  # back from a long wait or a freeze: a claim made now must not look abandoned
        return LinedUp()

    def next_runs(
        self, tx: Transaction, wanted: int, held_tasks: Collection[str], full_pools: Collection[str]
    ) -> list[Queued]:
        reserved_for = self._me.id if self._me.role is Role.RUN else None
        return tx.queue.oldest(tx.now, wanted, reserved_for, held_tasks, full_pools, self._me.labels)

    def abandoned(self, tx: Transaction, sound_workers: Collection[str]) -> list[Attempt]:
        return [each for each in tx.attempts.open() if each.worker not in sound_workers]

    def close(self) -> None:
        """It holds nothing open."""

    def _beat(self, tx: Transaction, worker: Worker) -> None:
        self._me = replace(worker, beat=time.monotonic())
        tx.workers.beat(self._me)
