"""A command's input and output, moved a chunk at a time so that neither can block the other, or the clock."""

import os
import select
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

CHUNK_BYTES = 64 * 1024
_LARGEST_PIPE_CHUNKS = 256
_PATIENCE = 0.25
"""Seconds. A process that prints without end may keep a pipe from ever being empty."""


class Streams:
    def __init__(
        self, stdin: bytes, on_output: Callable[[bytes], None], on_errors: Callable[[bytes], None] | None = None
    ) -> None:
        """With `on_errors`, the command's errors come by a pipe of their own, and go there."""
        self._unsent = memoryview(stdin)
        self._passing_on = threading.Lock()
        self._poll = select.poll()
        self._longest_wait = float("inf")
        output, self.child_output = os.pipe()
        errors, self.child_errors = os.pipe() if on_errors else (output, self.child_output)
        self._receivers = {errors: on_errors or on_output, output: on_output}
        # With nothing to send it is not an empty pipe: ripgrep and others would search that instead of the folder.
        self.child_stdin, self._input = os.pipe() if stdin else (os.open(os.devnull, os.O_RDONLY), -1)
        self._open = {output, errors, self.child_output, self.child_errors, self.child_stdin, self._input} - {-1}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for descriptor in self._open:
            os.close(descriptor)

    def attach(self) -> None:
        """Once the command has started."""
        # Our copy of its output stays open, so that its exit wakes us once, and not again for the end of the file.
        self._open.remove(self.child_stdin)
        os.close(self.child_stdin)
        for descriptor in self._open - {self.child_output, self.child_errors}:
            os.set_blocking(descriptor, False)
            self._poll.register(descriptor, select.POLLIN if descriptor in self._receivers else select.POLLOUT)

    def wake_on(self, pid: int, *descriptors: int) -> None:
        """From now `pump` also returns when this process exits or one of these turns readable."""
        self._wakers = list(descriptors)
        self._longest_wait = 0.005
        if sys.platform == "linux":
            with suppress(AttributeError, OSError):
                self._wakers.append(os.pidfd_open(pid))
                self._open.add(self._wakers[-1])
                self._longest_wait = float("inf")
        for each in self._wakers:
            self._poll.register(each, select.POLLIN)

    def stop_waking(self) -> None:
        for each in self._wakers:
            self._poll.unregister(each)

    def pump(self, timeout: float) -> None:
        """Wait for something to happen, and move at most one chunk each way."""
        for descriptor, _ in self._poll.poll(max(0.0, min(timeout, self._longest_wait)) * 1000):
            if descriptor in self._receivers:
                self._receive(descriptor)
            elif descriptor == self._input:
                self._send()

    def drain(self) -> None:
        """Pass on what is left in the pipe. A process outside the tree may hold it open, so never wait."""
        for descriptor in self._receivers:
            for _ in range(_LARGEST_PIPE_CHUNKS):
                if not self._receive(descriptor):
                    break

    def await_output(self) -> None:
        """For another thread: wait until the pipes are empty, and all that was in them has been passed on."""
        unread, deadline = select.poll(), time.monotonic() + _PATIENCE
        for descriptor in self._receivers:
            unread.register(descriptor, select.POLLIN)
        while time.monotonic() < deadline:
            with self._passing_on:
                if not any(events & select.POLLIN for _, events in unread.poll(0)):
                    return
            time.sleep(0.0002)

    def _receive(self, descriptor: int) -> bool:
        with self._passing_on:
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
        self._open.remove(self._input)
        os.close(self._input)
