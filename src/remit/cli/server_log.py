"""A server's log. It is written from a thread, so that a stalled terminal or pipe never delays a run."""

import logging
import os
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from remit.cli.safe_text import visible

_BACKLOG_LINES = 10_000


class _Handler(logging.Handler):
    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._descriptor = descriptor
        # A SimpleQueue can be added to from a signal handler.
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._lines.qsize() < _BACKLOG_LINES:
            self._lines.put(self.format(record))

    def finish(self) -> None:
        self._lines.put(None)
        self._writer.join(timeout=2)

    def _write(self) -> None:
        while (line := self._lines.get()) is not None:
            with suppress(OSError):
                os.write(self._descriptor, f"{visible(line)}\n".encode())


@contextmanager
def server_log(*, to_stderr: bool) -> Iterator[logging.Logger]:
    sys.stdout.flush()
    handler, logger = _Handler((sys.stderr if to_stderr else sys.stdout).fileno()), logging.getLogger("remit")
    handler.setFormatter(logging.Formatter("%(asctime)s  %(message)s", "%Y-%m-%d %H:%M:%S"))
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield logger
    finally:
        logger.removeHandler(handler)
        handler.finish()
