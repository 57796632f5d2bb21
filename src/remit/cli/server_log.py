"""Writes a server's log from a thread, so that a stalled terminal or pipe never delays a run."""

import logging
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from remit.model.text.safe_text import escape_invisible
from remit.server.json_log import JsonFormatter

_MAX_QUEUED_RECORDS = 10_000
_PAUSE_SECONDS = 0.05
"""The writer's pause, in which records gather. Waking for each would compete with the scheduler at its busiest."""


class _BackgroundHandler(logging.Handler):
    """A log handler that queues records for a writer thread, and drops them while the queue is full."""

    def __init__(self, descriptor: int, format_record: Callable[[logging.LogRecord], Iterable[str]]) -> None:
        super().__init__()
        self._format_record = format_record
        self._descriptor = descriptor
        # A SimpleQueue can be added to from a signal handler.
        self._records: queue.SimpleQueue[logging.LogRecord | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write_records, daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._records.qsize() < _MAX_QUEUED_RECORDS:
            self._records.put(record)

    def finish(self) -> None:
        """Stop the writer thread, waiting briefly for it to write what is queued."""
        self._records.put(None)
        self._writer.join(timeout=2)

    def _write_records(self) -> None:
        while (record := self._records.get()) is not None:
            with suppress(OSError):
                for chunk in self._format_record(record):
                    os.write(self._descriptor, chunk.encode())
            if self._records.empty():
                time.sleep(_PAUSE_SECONDS)


def _format_text(record: logging.LogRecord) -> list[str]:
    stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record.created))
    return ["".join(f"{stamp}  {line}\n" for line in escape_invisible(record.getMessage()).split("\n"))]


def _format_json(record: logging.LogRecord) -> Iterator[str]:
    """Format a record as JSON lines. Each is written alone, so that the HTTP process's lines cannot land inside it."""
    return (f"{line}\n" for line in JsonFormatter().lines(record))


def is_at_a_terminal(*, to_stderr: bool) -> bool:
    return (sys.stderr if to_stderr else sys.stdout).isatty()


@contextmanager
def server_log(*, to_stderr: bool, structured: bool) -> Iterator[None]:
    """Send Remit's log to standard output or standard error, as text or, if `structured`, as JSON lines."""
    sys.stdout.flush()
    handler = _BackgroundHandler(
        (sys.stderr if to_stderr else sys.stdout).fileno(), _format_json if structured else _format_text
    )
    logging.getLogger("remit").setLevel(logging.INFO)
    with ExitStack() as cleanup:
        cleanup.callback(handler.finish)
        for name in ("remit", "py.warnings") if structured else ("remit",):
            logging.getLogger(name).addHandler(handler)
            cleanup.callback(logging.getLogger(name).removeHandler, handler)
        if structured:
            logging.captureWarnings(True)
            cleanup.callback(logging.captureWarnings, False)
            # Take only what a library would print anyway. A root handler would also get records with addresses in them.
            cleanup.callback(setattr, logging, "lastResort", logging.lastResort)
            logging.lastResort = handler
            handler.addFilter(lambda record: record.name.startswith("remit") or record.levelno >= logging.WARNING)
        yield
