"""A server's log. It is written from a thread, so that a stalled terminal or pipe never delays a run."""

import logging
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from remit.model.text.safe_text import visible
from remit.server.json_log import JsonFormatter

_BACKLOG = 10_000
_PAUSE_SECONDS = 0.05
"""Lets records gather. A thread that woke for each would take turns with the scheduler at its busiest."""


class _Handler(logging.Handler):
    def __init__(self, descriptor: int, pieces: Callable[[logging.LogRecord], Iterable[str]]) -> None:
        super().__init__()
        self._pieces = pieces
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
            with suppress(OSError):
                for piece in self._pieces(record):
                    os.write(self._descriptor, piece.encode())
            if self._records.empty():
                time.sleep(_PAUSE_SECONDS)


def _as_text(record: logging.LogRecord) -> list[str]:
    stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record.created))
    return ["".join(f"{stamp}  {line}\n" for line in visible(record.getMessage()).split("\n"))]


def _as_json(record: logging.LogRecord) -> Iterator[str]:
    """A write for each line, so that one from the HTTP process cannot land inside it."""
    return (f"{line}\n" for line in JsonFormatter().lines(record))


def is_at_a_terminal(*, to_stderr: bool) -> bool:
    return (sys.stderr if to_stderr else sys.stdout).isatty()


@contextmanager
def server_log(*, to_stderr: bool, structured: bool) -> Iterator[None]:
    sys.stdout.flush()
    handler = _Handler((sys.stderr if to_stderr else sys.stdout).fileno(), _as_json if structured else _as_text)
    logging.getLogger("remit").setLevel(logging.INFO)
    with ExitStack() as undo:
        undo.callback(handler.finish)
        for name in ("remit", "py.warnings") if structured else ("remit",):
            logging.getLogger(name).addHandler(handler)
            undo.callback(logging.getLogger(name).removeHandler, handler)
        if structured:
            logging.captureWarnings(True)
            undo.callback(logging.captureWarnings, False)
            # Only what a library would have printed anyway. At the root we would also hear those that log addresses.
            undo.callback(setattr, logging, "lastResort", logging.lastResort)
            logging.lastResort = handler
            handler.addFilter(lambda record: record.name.startswith("remit") or record.levelno >= logging.WARNING)
        yield
