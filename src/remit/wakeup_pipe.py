"""The self-pipe by which one thread wakes another that is waiting in `poll` or `select`."""

import os
import threading
from contextlib import suppress
from typing import Self


class WakeupPipe:
    """A descriptor that is readable from a call of `wake` until the next call of `clear`.

    It works within one process. To wake a worker from another process, see `worker_wakeup`.
    """

    def __init__(self) -> None:
        self._reader, self._writer = os.pipe()
        os.set_blocking(self._reader, False)
        os.set_blocking(self._writer, False)
        self._lock = threading.Lock()  # or a late `wake` could write to a descriptor whose number has been reused
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def fileno(self) -> int:
        return self._reader

    def wake(self) -> None:
        """Make the pipe readable, unless it is closed. Any thread may call this, but no signal handler."""
        with self._lock, suppress(BlockingIOError):  # a full pipe is readable already
            if not self._is_closed:
                os.write(self._writer, b"!")

    def clear(self) -> None:
        """Discard the wake-ups so far. Call this before looking for the work that they announced, or one is missed."""
        with suppress(BlockingIOError):
            os.read(self._reader, 65536)

    def close(self) -> None:
        """Close the pipe. That wakes nobody, so a thread that waits on it must have finished first."""
        with self._lock:
            if not self._is_closed:
                self._is_closed = True
                os.close(self._reader)
                os.close(self._writer)
