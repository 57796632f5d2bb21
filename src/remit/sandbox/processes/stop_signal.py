"""Tells running work when it must stop."""

import select
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto

_SELECT_LIMIT = 1024
"""`select` takes only descriptors below this (FD_SETSIZE)."""


class StopReason(Enum):
    """Why running work must stop."""

    TIMEOUT = auto()
    CANCELLED = auto()


class StopSignal:
    """Says when an attempt must stop: at a deadline, or when a descriptor turns readable.

    That happens when the attempt is cancelled or its worker has died. The timeout counts from `not_before`, a time on
    the monotonic clock, if that is still to come.
    """

    def __init__(self, descriptor: int, timeout: float | None, not_before: float = 0.0) -> None:
        self._descriptor = descriptor
        self._not_before = not_before
        self._deadline = None if timeout is None else max(time.monotonic(), not_before) + timeout

    def fileno(self) -> int:
        return self._descriptor

    def remaining(self) -> float | None:
        """Return the seconds until the deadline, or None if there is none."""
        return None if self._deadline is None else max(0.0, self._deadline - time.monotonic())

    def wait_for_start_time(self) -> None:
        """Sleep until `not_before`, or until the attempt is cancelled."""
        if (left := self._not_before - time.monotonic()) > 0:
            if self._descriptor < _SELECT_LIMIT:
                select.select([self._descriptor], [], [], left)
            elif not self._is_readable(int(left * 1000)):  # poll waits only for whole milliseconds
                time.sleep(max(0.0, self._not_before - time.monotonic()))

    @contextmanager
    def pause_timeout(self) -> Iterator[None]:
        """Leave the time in this block out of the timeout, for work that is Remit's own."""
        paused_at = time.monotonic()
        yield
        self.extend_timeout(time.monotonic() - paused_at)

    def extend_timeout(self, seconds: float) -> None:
        if self._deadline is not None:
            self._deadline += seconds

    def reason(self) -> StopReason | None:
        """Return why the work must stop now, or None if it may go on."""
        if self._is_readable(0):
            return StopReason.CANCELLED
        return StopReason.TIMEOUT if self.remaining() == 0 else None

    def _is_readable(self, milliseconds: int) -> bool:
        poll = select.poll()  # a new one, as threads cannot share it
        poll.register(self._descriptor, select.POLLIN)
        return bool(poll.poll(milliseconds))
