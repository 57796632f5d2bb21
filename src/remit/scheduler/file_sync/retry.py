"""Trying again: for as long as the store is away, but only a few times while it answers."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from remit.scheduler.file_sync.transfer import LeaseLost
from remit.store import Store, StoreUnavailable

log = logging.getLogger(__name__)

T = TypeVar("T")

PAUSE_SECONDS = 0.25
_TRIES, _TRIES_IF_BUSY = 3, 30
"""The second outlasts the wait before a frozen worker's locks are taken from it."""


class GivenUp(Exception):
    """Its text says why, as a sentence."""


class StoreRetry:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.is_over = threading.Event()

    def __call__(self, step: Callable[[], T]) -> T:
        failures = 0
        while True:
            try:
                return step()
            except LeaseLost:
                raise
            except OSError as error:
                raise GivenUp(f"{error.strerror or error}.") from error
            except Exception as error:
                failures += self._store_answers()
                is_busy = isinstance(error, StoreUnavailable)
                if failures >= (_TRIES_IF_BUSY if is_busy else _TRIES) or self.is_over.wait(PAUSE_SECONDS):
                    # The text of an error of the database's can quote what was being stored.
                    why = str(error) if is_busy else f"Remit met an error of its own: {type(error).__name__}."
                    if not self.is_over.is_set():
                        log.warning("A run's files could not be fetched or stored. %s", why)
                    raise GivenUp(why) from error

    def _store_answers(self) -> bool:
        with suppress(StoreUnavailable), self._store.beside() as tx:
            with suppress(StoreUnavailable):
                tx.files.evict_the_silent()
            return True
        return False
