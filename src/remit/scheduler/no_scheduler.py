"""Stands in for the worker's loop in a server that only answers requests."""

import threading

from remit.store import Store, StoreUnavailable
from remit.store.identity import StoreReplaced
from remit.worker_wakeup import BEAT_SECONDS


class NoScheduler:
    """Has `Loop`'s methods for stopping and handing over, and starts no runs."""

    running = unfinished = 0

    def __init__(self, store: Store) -> None:
        self._store = store
        self._is_stopped = threading.Event()
        self.has_left_store = threading.Event()

    def run(self) -> None:
        """Wait until stopped. Raises StoreReplaced if another store takes this one's place."""
        while not self._is_stopped.wait(BEAT_SECONDS):
            try:
                with self._store.read():
                    pass
            except StoreReplaced:
                raise
            except StoreUnavailable:
                pass

    def drain(self) -> None:
        self._is_stopped.set()

    def abort(self, actor: str) -> None:
        self.drain()

    def leave_store(self) -> None:
        self._store.close_for_handover()
        self.has_left_store.set()
        self.drain()
