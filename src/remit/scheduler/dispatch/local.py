"""The dispatcher for one machine: each worker reads the queue for itself, and renews its lease as it registers."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from remit.model.rules.gate import SLOT_LEAD
from remit.model.run import Attempt
from remit.model.worker import Worker
from remit.scheduler.dispatch.port import OfferResult
from remit.store import Store, Transaction
from remit.store.collections.queue import QueuedRun
from remit.store.identity import StoreReplaced
from remit.worker_wakeup import BEAT_SECONDS


class LocalDispatcher:
    lead = SLOT_LEAD

    def __init__(self, store: Store, me: Worker) -> None:
        self._store = store
        self._me = me
        self._registered_at = me.beat
        """The last beat that is known to have been committed."""
        self._has_registered = False
        self._lapses = 0

    @property
    def term(self) -> int:
        """How many times the lease has lapsed.

        Whoever takes a worker's runs ends its runners first, but cannot end one that it has yet to start. So the worker
        starts no attempt that it claimed in an earlier term.
        """
        return self._lapses + (time.monotonic() - self._me.beat > self._me.lease)

    @contextmanager
    def registering(self, worker: Worker) -> Iterator[Transaction]:
        with self._store.write() as tx:
            self._check_store_not_restored(tx)
            tx.workers.record_heartbeat(renewed := replace(worker, beat=time.monotonic()))
            yield tx
        self._note_beat(renewed)
        self._registered_at, self._has_registered = renewed.beat, True

    def offer_held_runs(self, tx: Transaction) -> OfferResult:
        self._check_store_not_restored(tx)
        # Back from a long wait or a freeze: a claim made now must not look abandoned.
        if time.monotonic() - self._registered_at > min(BEAT_SECONDS, self._me.lease / 4):
            self._note_beat(replace(self._me, beat=time.monotonic()))
            tx.workers.record_heartbeat(self._me)
        return OfferResult()

    def take(self, tx: Transaction, chosen: Sequence[str]) -> list[QueuedRun]:
        return list(tx.queue.get_queued(chosen).values())

    def take_remaining(self, tx: Transaction, wanted: int) -> list[QueuedRun]:
        return []

    def find_abandoned(self, tx: Transaction, healthy_workers: Collection[str]) -> list[Attempt]:
        return [attempt for attempt in tx.attempts.list_open() if attempt.worker not in healthy_workers]

    def close(self) -> None:
        """Do nothing, as nothing is held open."""

    def _check_store_not_restored(self, tx: Transaction) -> None:
        """Raise StoreReplaced if the store lacks this worker's last heartbeat.

        That happens when an earlier copy is written over it, as by SQLite's `.restore`.
        """
        if self._has_registered and (tx.workers.get_heartbeat(self._me.id) or 0.0) < self._registered_at:
            raise StoreReplaced(self._store.location)

    def _note_beat(self, renewed: Worker) -> None:
        self._lapses, self._me = self.term, renewed
