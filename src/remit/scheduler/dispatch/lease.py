"""A worker's own account of its lease on a shared store, which always runs out before the database's does."""

import math
import subprocess
import sys
import threading
from contextlib import suppress

from remit.model.worker import Worker
from remit.scheduler.dispatch.watchdog import steady_time
from remit.scheduler.runners import bare_environment

_TRUSTED_FRACTION = 0.75
"""How much of its lease a worker counts on. The rest is for its runs to end in."""
_BEATS_PER_LEASE = 20


class Lease:
    """Tracks when a worker's lease runs out, and tells the watchdog process, which then ends the worker's runs."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self.beat_seconds = worker.lease / _BEATS_PER_LEASE
        self.heartbeat_id = 0
        self._lock = threading.Lock()
        self._ends_at = -math.inf
        self._term = 0
        self._is_closed = False
        self._watchdog: subprocess.Popen[bytes] | None = None

    @property
    def term(self) -> int | None:
        """A number that changes each time that the lease is regained, or None while it has lapsed."""
        with self._lock:
            return self._term if steady_time() < self._ends_at else None

    def note_registered(self, heartbeat_id: int, began: float) -> None:
        """Note the id under which the worker is registered. A new id means that the old lease was lost."""
        if heartbeat_id != self.heartbeat_id:
            self.lose(self.heartbeat_id)
            self.heartbeat_id = heartbeat_id
            self.renew(heartbeat_id, began)

    def renew(self, heartbeat_id: int, sent_at: float) -> bool:
        """Extend the lease after a heartbeat, and return whether it had lapsed.

        It runs from `sent_at`, as the database dates a heartbeat no earlier than it was sent.
        """
        with self._lock:
            if heartbeat_id != self.heartbeat_id:
                return False
            had_lapsed = steady_time() >= self._ends_at
            self._term += had_lapsed
            self._set_deadline(sent_at + _TRUSTED_FRACTION * self._worker.lease)
        if self._watchdog:
            with suppress(OSError):
                self.arm()  # in case it has been killed
        return had_lapsed

    def lose(self, heartbeat_id: int) -> None:
        """End the lease at once, if it is still held under this id."""
        with self._lock:
            if heartbeat_id and heartbeat_id == self.heartbeat_id:
                self._set_deadline(0.0)

    def arm(self) -> None:
        """Start the watchdog unless it is running. Call this before any run starts.

        The watchdog is a process, so that it still acts when this one is frozen.
        """
        with self._lock:
            if not self._is_closed and (self._watchdog is None or self._watchdog.poll() is not None):
                command = [sys.executable, "-P", "-m", "remit.scheduler.dispatch.watchdog", self._worker.id]
                self._watchdog = subprocess.Popen(
                    command,
                    cwd="/",
                    env=bare_environment(),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    bufsize=0,
                    start_new_session=True,
                )
                self._set_deadline(self._ends_at)

    def close(self) -> None:
        with self._lock:
            watchdog, self._watchdog, self._is_closed = self._watchdog, None, True
        if watchdog:
            with watchdog:
                watchdog.kill()

    def _set_deadline(self, instant: float) -> None:
        self._ends_at = instant
        if self._watchdog and self._watchdog.stdin:
            with suppress(BrokenPipeError):
                self._watchdog.stdin.write(f"{instant}\n".encode())
