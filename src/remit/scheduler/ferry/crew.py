"""A few threads that take errands in turn. Unlike those of a pool, they never keep the process from ending."""

import logging
import threading
from collections.abc import Callable
from queue import SimpleQueue

log = logging.getLogger(__name__)


class Crew:
    def __init__(self, name: str, size: int) -> None:
        self._errands: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._threads = [threading.Thread(target=self._work, name=name, daemon=True) for _ in range(size)]
        for thread in self._threads:
            thread.start()

    def give(self, errand: Callable[[], None]) -> None:
        self._errands.put(errand)

    def dismiss(self) -> list[threading.Thread]:
        for _ in self._threads:
            self._errands.put(None)
        return self._threads

    def _work(self) -> None:
        while errand := self._errands.get():
            try:
                errand()
            except Exception:
                log.exception("Remit met an error of its own with a run's files.")
