"""Runs retention: in a server on a thread of its own, with rests, and in a tick once its runs are done."""

import logging
import threading
from collections.abc import Callable

from remit.config import Config
from remit.home import Home
from remit.store import Store

log = logging.getLogger(__name__)

FIRST_SECONDS, EVERY_SECONDS = 10.0, 60.0
_REST_FACTOR = 2
"""Each batch is followed by a rest this many times as long, which leaves the lock and the interpreter to runs."""


class RetentionThread:
    """Makes a pass of retention every minute, from `start` until `stop`."""

    def __init__(self, store: Store, home: Home, config: Callable[[], Config], *, own_disk_only: bool = False) -> None:
        """`own_disk_only` is for a worker: what a shared store keeps is for the servers' settings to say."""
        self._own_disk_only = own_disk_only
        self._store = store
        self._home = home
        self._config = config
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run_passes, name="retention", daemon=True)
        self._last_error: str | None = None

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join()

    def run_pass(self, should_continue: Callable[[float], bool]) -> bool:
        """Make one pass in the calling thread, and return False if it was cut short. An error is only logged."""
        from remit.scheduler.retention.passes import run_retention_pass

        try:
            return run_retention_pass(
                self._store, self._home, self._config().retention, should_continue, own_disk_only=self._own_disk_only
            )
        except Exception as error:  # tasks go on running, whatever is wrong here
            if (description := f"{type(error).__name__}: {error}") != self._last_error:
                log.warning("Retention could not finish, and will try again. %s", description)
            self._last_error = description
            return True

    def _run_passes(self) -> None:
        pause = FIRST_SECONDS
        while not self._stopped.wait(pause):
            pause = EVERY_SECONDS if self.run_pass(lambda took: not self._stopped.wait(_REST_FACTOR * took)) else 1.0
