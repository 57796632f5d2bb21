"""A server's log. It is written from a thread, so that a stalled terminal or pipe never delays a run."""

import logging
import os
import queue
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from remit.model.safe_text import visible

_BACKLOG = 10_000
_PAUSE_SECONDS = 0.05
"""Lets records gather. A thread that woke for each would take turns with the scheduler at its busiest."""


class _Handler(logging.Handler):
    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._descriptor = descriptor
        # A SimpleQueue can be added to from a signal handler.
        self._records: queue.SimpleQueue[logging.LogRecord | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._records.qsize() < _BACKLOG:
            self._records.put(record)

    def finish(self) -> None:
        self._records.put(None)
        self._writer.join(timeout=2)

    def _write(self) -> None:
        while (record := self._records.get()) is not None:
            stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record.created))
            lines = "".join(f"{stamp}  {line}\n" for line in visible(record.getMessage()).split("\n"))
            with suppress(OSError):
                os.write(self._descriptor, lines.encode())
            if self._records.empty():
                time.sleep(_PAUSE_SECONDS)


@contextmanager
def server_log(*, to_stderr: bool) -> Iterator[logging.Logger]:
    sys.stdout.flush()
    handler, logger = _Handler((sys.stderr if to_stderr else sys.stdout).fileno()), logging.getLogger("remit")
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield logger
    finally:
        logger.removeHandler(handler)
        handler.finish()
