"""When retention runs: in a server on a thread of its own, with rests, and in a tick once its runs are done."""

import logging
import threading
from collections.abc import Callable

from remit.config import Config
from remit.home import Home
from remit.store import Store

log = logging.getLogger(__name__)

FIRST_SECONDS, EVERY_SECONDS = 10.0, 60.0
_REST = 2
"""Times as long as each batch took, which leaves the lock and the interpreter to the scheduler."""


class RetentionThread:
    def __init__(self, store: Store, home: Home, config: Callable[[], Config], *, own_disk_only: bool = False) -> None:
        """`own_disk_only` is for a worker: what a shared store keeps is for the servers' settings to say."""
        self._own_disk_only = own_disk_only
        self._store = store
        self._home = home
        self._config = config
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._keep, name="housekeeper", daemon=True)
        self._fault: str | None = None

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join()

    def tidy(self, go_on: Callable[[float], bool]) -> bool:
        """One pass. False if it has left something."""
        from remit.scheduler.retention.passes import make_pass

        try:
            return make_pass(
                self._store, self._home, self._config().retention, go_on, own_disk_only=self._own_disk_only
            )
        except Exception as error:  # tasks go on running, whatever is wrong here
            if (fault := f"{type(error).__name__}: {error}") != self._fault:
                log.warning("Retention could not finish, and will try again. %s", fault)
            self._fault = fault
            return True

    def _keep(self) -> None:
        pause = FIRST_SECONDS
        while not self._stopped.wait(pause):
            pause = EVERY_SECONDS if self.tidy(lambda took: not self._stopped.wait(_REST * took)) else 1.0
