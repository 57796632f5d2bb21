"""A worker's own account of its lease, which always runs out before the database's does."""

import math
import subprocess
import sys
import threading
from contextlib import suppress

from remit.model.worker import Worker
from remit.scheduler.dispatch.watchdog import steady_time
from remit.scheduler.runners import bare_environment

_KEPT_FOR = 0.75
"""The rest of the lease is for its runs to end in."""
_BEATS = 20


class Lease:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self.beat_seconds = worker.lease / _BEATS
        self.heartbeat_id = 0
        self._lock = threading.Lock()
        self._ends_at = -math.inf
        self._term = 0
        self._is_closed = False
        self._fuse: subprocess.Popen[bytes] | None = None

    @property
    def term(self) -> int | None:
        """None while it has lapsed, and after that a number that it has not had."""
        with self._lock:
            return self._term if steady_time() < self._ends_at else None

    def enrolled(self, heartbeat_id: int, began: float) -> None:
        if heartbeat_id != self.heartbeat_id:
            self.lose(self.heartbeat_id)
            self.heartbeat_id = heartbeat_id
            self.renew(heartbeat_id, began)

    def renew(self, heartbeat_id: int, sent_at: float) -> bool:
        """The database dates a heartbeat no earlier than it was sent. Whether the lease had lapsed."""
        with self._lock:
            if heartbeat_id != self.heartbeat_id:
                return False
            had_lapsed = steady_time() >= self._ends_at
            self._term += had_lapsed
            self._end_at(sent_at + _KEPT_FOR * self._worker.lease)
        if self._fuse:
            with suppress(OSError):
                self.arm()  # in case it has been killed
        return had_lapsed

    def lose(self, heartbeat_id: int) -> None:
        with self._lock:
            if heartbeat_id and heartbeat_id == self.heartbeat_id:
                self._end_at(0.0)

    def arm(self) -> None:
        """Before any run starts. The fuse is a process, so that it still acts when this one is frozen."""
        with self._lock:
            if not self._is_closed and (self._fuse is None or self._fuse.poll() is not None):
                command = [sys.executable, "-P", "-m", "remit.scheduler.dispatch.watchdog", self._worker.id]
                self._fuse = subprocess.Popen(
                    command,
                    cwd="/",
                    env=bare_environment(),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    bufsize=0,
                    start_new_session=True,
                )
                self._end_at(self._ends_at)

    def close(self) -> None:
        with self._lock:
            fuse, self._fuse, self._is_closed = self._fuse, None, True
        if fuse:
            with fuse:
                fuse.kill()

    def _end_at(self, instant: float) -> None:
        self._ends_at = instant
        if self._fuse and self._fuse.stdin:
            with suppress(BrokenPipeError):
                self._fuse.stdin.write(f"{instant}\n".encode())
