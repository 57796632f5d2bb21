"""Stands in for the worker's loop in a server that only answers requests."""

import threading
from collections.abc import Callable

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

    def run(self, on_beat: Callable[[], None]) -> None:
        """Wait until stopped, calling `on_beat` now and then. Raises StoreReplaced if another store takes its place."""
        on_beat()
        while not self._is_stopped.wait(BEAT_SECONDS):
            on_beat()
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
