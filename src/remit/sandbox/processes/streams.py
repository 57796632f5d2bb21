"""Moves a command's input and output a chunk at a time, so that neither blocks the other or delays a timeout."""

import os
import select
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

CHUNK_BYTES = 64 * 1024
_MAX_DRAIN_CHUNKS = 256
_AWAIT_OUTPUT_SECONDS = 0.25
"""A process that prints without end may keep a pipe from ever being empty."""


class CommandStreams:
    """The pipes to one command. It is started with the `child_*` descriptors, and `pump` serves the other ends."""

    def __init__(
        self, stdin: bytes, on_output: Callable[[bytes], None], on_errors: Callable[[bytes], None] | None = None
    ) -> None:
        """If `on_errors` is given, stderr has its own pipe and goes there."""
        self._unsent = memoryview(stdin)
        self._delivery_lock = threading.Lock()
        self._poll = select.poll()
        self._max_wait = float("inf")
        output, self.child_output = os.pipe()
        errors, self.child_errors = os.pipe() if on_errors else (output, self.child_output)
        self._receivers = {errors: on_errors or on_output, output: on_output}
        # With nothing to send it is not an empty pipe: ripgrep and others would search that instead of the folder.
        self.child_stdin, self._input = os.pipe() if stdin else (os.open(os.devnull, os.O_RDONLY), -1)
        self._open_descriptors = {
            output,
            errors,
            self.child_output,
            self.child_errors,
            self.child_stdin,
            self._input,
        } - {-1}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for descriptor in self._open_descriptors:
            os.close(descriptor)

    def start_pumping(self) -> None:
        """Close the child's end of stdin and begin to poll ours. Call this once the command has started."""
        # Our copy of its output stays open, so that its exit wakes us once, and not again for the end of the file.
        self._open_descriptors.remove(self.child_stdin)
        os.close(self.child_stdin)
        for descriptor in self._open_descriptors - {self.child_output, self.child_errors}:
            os.set_blocking(descriptor, False)
            self._poll.register(descriptor, select.POLLIN if descriptor in self._receivers else select.POLLOUT)

    def wake_on(self, pid: int, *descriptors: int) -> None:
        """Make `pump` also return when this process exits, or when one of the descriptors turns readable."""
        self._wakers = list(descriptors)
        self._max_wait = 0.005
        if sys.platform == "linux":
            with suppress(AttributeError, OSError):
                self._wakers.append(os.pidfd_open(pid))
                self._open_descriptors.add(self._wakers[-1])
                self._max_wait = float("inf")
        for descriptor in self._wakers:
            self._poll.register(descriptor, select.POLLIN)

    def stop_waking(self) -> None:
        for descriptor in self._wakers:
            self._poll.unregister(descriptor)

    def pump(self, timeout: float) -> None:
        """Wait for something to happen, and move at most one chunk each way."""
        for descriptor, _ in self._poll.poll(max(0.0, min(timeout, self._max_wait)) * 1000):
            if descriptor in self._receivers:
                self._receive(descriptor)
            elif descriptor == self._input:
                self._send()

    def drain(self) -> None:
        """Pass on what is left in the pipe. A process outside the tree may hold it open, so never wait."""
        for descriptor in self._receivers:
            for _ in range(_MAX_DRAIN_CHUNKS):
                if not self._receive(descriptor):
                    break

    def await_output(self) -> None:
        """Wait briefly until the pipes are empty and their content has been delivered.

        For a thread that is not pumping.
        """
        unread, deadline = select.poll(), time.monotonic() + _AWAIT_OUTPUT_SECONDS
        for descriptor in self._receivers:
            unread.register(descriptor, select.POLLIN)
        while time.monotonic() < deadline:
            with self._delivery_lock:
                if not any(events & select.POLLIN for _, events in unread.poll(0)):
                    return
            time.sleep(0.0002)

    def _receive(self, descriptor: int) -> bool:
        with self._delivery_lock:
            try:
                chunk = os.read(descriptor, CHUNK_BYTES)
            except BlockingIOError:
                return False
            self._receivers[descriptor](chunk)
        return True

    def _send(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._input, self._unsent[:CHUNK_BYTES]) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._unsent = memoryview(b"")
        if not self._unsent:
            self._close_input()

    def _close_input(self) -> None:
        self._poll.unregister(self._input)
        self._open_descriptors.remove(self._input)
        os.close(self._input)
