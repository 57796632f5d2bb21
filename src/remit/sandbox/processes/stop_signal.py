"""Tells running work when it must stop."""

import select
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto

_SELECT_LIMIT = 1024


class Stop(Enum):
    TIMEOUT = auto()
    CANCELLED = auto()


class StopSignal:
    """A deadline, and a descriptor that turns readable when the attempt is cancelled or Remit has died."""

    def __init__(self, descriptor: int, timeout: float | None, not_before: float = 0.0) -> None:
        self._descriptor = descriptor
        self._not_before = not_before
        self._deadline = None if timeout is None else max(time.monotonic(), not_before) + timeout

    def fileno(self) -> int:
        return self._descriptor

    def remaining(self) -> float | None:
        return None if self._deadline is None else max(0.0, self._deadline - time.monotonic())

    def await_start(self) -> None:
        """Or until it is called off."""
        if (left := self._not_before - time.monotonic()) > 0:
            if self._descriptor < _SELECT_LIMIT:
                select.select([self._descriptor], [], [], left)
            elif not self._is_readable(int(left * 1000)):  # which waits only for whole milliseconds
                time.sleep(max(0.0, self._not_before - time.monotonic()))

    @contextmanager
    def stopped_clock(self) -> Iterator[None]:
        """For work of Remit's own, which does not count towards the timeout."""
        began = time.monotonic()
        yield
        if self._deadline is not None:
            self._deadline += time.monotonic() - began

    def stop(self) -> Stop | None:
        if self._is_readable(0):
            return Stop.CANCELLED
        return Stop.TIMEOUT if self.remaining() == 0 else None

    def _is_readable(self, milliseconds: int) -> bool:
        poll = select.poll()  # a new one, as threads cannot share it
        poll.register(self._descriptor, select.POLLIN)
        return bool(poll.poll(milliseconds))
