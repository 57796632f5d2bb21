"""A dispatcher says only which runs to look at. The gate and the lease in the store decide what starts."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from typing import NamedTuple, Protocol

from remit.model.run import Attempt
from remit.model.worker import Worker
from remit.store import Queued, Transaction


class LinedUp(NamedTuple):
    held_tasks: frozenset[str] = frozenset()
    """Those with a run that waits on."""
    has_more: bool = False
    """Whether it has put any forward."""


class Dispatcher(Protocol):
    lead: timedelta
    """How far ahead of a slot a server sweeps."""

    def signing_on(self, worker: Worker) -> AbstractContextManager[Transaction]:
        """A transaction in which the worker is registered, or its entry brought up to date."""

    def line_up(self, tx: Transaction) -> LinedUp:
        """Put forward the runs that have waited and may now start."""

    def take(self, tx: Transaction, chosen: Sequence[str]) -> list[Queued]:
        """The queued runs with these ids, for this worker to start. Those that it leaves unchanged keep their place."""

    def take_unchosen(self, tx: Transaction, wanted: int) -> list[Queued]:
        """Whatever is still on offer to this worker when it has found nothing to choose."""

    @property
    def term(self) -> int | None:
        """The same for as long as its lease is unbroken, and None while that has lapsed."""

    def abandoned(self, tx: Transaction, sound_workers: Collection[str]) -> list[Attempt]:
        """The open attempts of any other workers."""

    def close(self) -> None: ...
