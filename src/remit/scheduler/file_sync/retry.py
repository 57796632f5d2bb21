"""Retries a step of a file transfer when the store fails."""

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
"""A step's tries while the store is reachable. The second outlasts the wait before a frozen worker loses its locks."""


class SyncFailed(Exception):
    """A step of a transfer was given up. The text says why, as a sentence."""


class StoreRetry:
    """Calls a step until it succeeds: for as long as the store is down, but only a few times while it is up.

    An OSError is not retried. Giving up raises SyncFailed, and LeaseLost is passed on as it is.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self.is_closing = threading.Event()
        """Set this to make every step give up at its next failure."""

    def __call__(self, step: Callable[[], T]) -> T:
        failures = 0
        while True:
            try:
                return step()
            except LeaseLost:
                raise
            except OSError as error:
                raise SyncFailed(f"{error.strerror or error}.") from error
            except Exception as error:
                failures += self._is_store_reachable()
                is_busy = isinstance(error, StoreUnavailable)
                if failures >= (_TRIES_IF_BUSY if is_busy else _TRIES) or self.is_closing.wait(PAUSE_SECONDS):
                    # The text of an error of the database's can quote what was being stored.
                    why = str(error) if is_busy else f"Remit met an error of its own: {type(error).__name__}."
                    if not self.is_closing.is_set():
                        log.warning("A run's files could not be fetched or stored. %s", why)
                    raise SyncFailed(why) from error

    def _is_store_reachable(self) -> bool:
        with suppress(StoreUnavailable), self._store.write_concurrently() as tx:
            with suppress(StoreUnavailable):
                tx.files.disconnect_idle_writers()
            return True
        return False
