"""The interface of a dispatcher, which registers a worker and says which queued runs it should look at.

The gate, and the lease in the store, decide what starts.
"""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from typing import NamedTuple, Protocol

from remit.model.run import Attempt
from remit.model.worker import Worker
from remit.store import Transaction
from remit.store.collections.queue import QueuedRun


class OfferResult(NamedTuple):
    """What came of offering the runs that had been held back."""

    held_tasks: frozenset[str] = frozenset()
    """The ids of the tasks with a run that must still wait."""
    has_more: bool = False
    """Whether any run was offered."""


class Dispatcher(Protocol):
    """One worker's access to the queue, and its lease."""

    lead: timedelta
    """How far ahead of a slot a server sweeps."""

    def registering(self, worker: Worker) -> AbstractContextManager[Transaction]:
        """Open a transaction in which the worker is registered, or its record brought up to date."""

    def offer_held_runs(self, tx: Transaction) -> OfferResult:
        """Offer to the workers the runs that were held back and may now start."""

    def take(self, tx: Transaction, chosen: Sequence[str]) -> list[QueuedRun]:
        """Return the queued runs with these ids, for this worker to start. Those left unchanged keep their place."""

    def take_remaining(self, tx: Transaction, wanted: int) -> list[QueuedRun]:
        """Return whatever is still on offer to this worker, when it has found nothing to choose."""

    @property
    def term(self) -> int | None:
        """A number that stays the same for as long as the worker's lease is unbroken. None while it has lapsed."""

    def find_abandoned(self, tx: Transaction, healthy_workers: Collection[str]) -> list[Attempt]:
        """Return the open attempts that no other healthy worker has. The caller leaves out those that it holds."""

    def close(self) -> None: ...
