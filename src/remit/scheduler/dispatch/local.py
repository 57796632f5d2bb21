"""On one machine, each worker reads the queue for itself, and renews its lease as it signs on."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from remit.model.gate import LEAD
from remit.model.run import Attempt
from remit.model.worker import Worker
from remit.scheduler.dispatch.port import LinedUp
from remit.store import Queued, Store, Transaction
from remit.store.identity import StoreReplaced
from remit.worker_wakeup import BEAT_SECONDS


class LocalDispatcher:
    lead = LEAD

    def __init__(self, store: Store, me: Worker) -> None:
        self._store = store
        self._me = me
        self._signed_on_at = me.beat
        """The last beat that is known to have been committed."""
        self._has_signed_on = False
        self._lapses = 0

    @property
    def term(self) -> int:
        """Whoever takes a worker's runs ends its runners first, but cannot end one that it has yet to start."""
        return self._lapses + (time.monotonic() - self._me.beat > self._me.lease)

    @contextmanager
    def signing_on(self, worker: Worker) -> Iterator[Transaction]:
        with self._store.write() as tx:
            self._require_own_past(tx)
            tx.workers.beat(renewed := replace(worker, beat=time.monotonic()))
            yield tx
        self._note_beat(renewed)
        self._signed_on_at, self._has_signed_on = renewed.beat, True

    def line_up(self, tx: Transaction) -> LinedUp:
        self._require_own_past(tx)
        # Back from a long wait or a freeze: a claim made now must not look abandoned.
        if time.monotonic() - self._signed_on_at > min(BEAT_SECONDS, self._me.lease / 4):
            self._note_beat(replace(self._me, beat=time.monotonic()))
            tx.workers.beat(self._me)
        return LinedUp()

    def take(self, tx: Transaction, chosen: Sequence[str]) -> list[Queued]:
        return list(tx.queue.among(chosen).values())

    def take_unchosen(self, tx: Transaction, wanted: int) -> list[Queued]:
        return []

    def abandoned(self, tx: Transaction, sound_workers: Collection[str]) -> list[Attempt]:
        return [each for each in tx.attempts.open() if each.worker not in sound_workers]

    def close(self) -> None:
        """It holds nothing open."""

    def _require_own_past(self, tx: Transaction) -> None:
        """An earlier copy that is written over the store, as by SQLite's `.restore`, lacks this worker's last beat."""
        if self._has_signed_on and (tx.workers.beat_of(self._me.id) or 0.0) < self._signed_on_at:
            raise StoreReplaced(self._store.place)

    def _note_beat(self, renewed: Worker) -> None:
        self._lapses, self._me = self.term, renewed
