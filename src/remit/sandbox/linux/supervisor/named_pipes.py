"""Opens a named pipe on a run's behalf, which may mean waiting until some process opens its other end.

A blocking `open` could not be given up if the caller were killed, and would go on passing for a reader or a writer. So
the pipe is opened without blocking, in a thread that keeps checking that the caller still waits.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import os
import select
import time
from functools import partial

from remit.sandbox.linux.supervisor.call import DescriptorResult, TrappedCall
from remit.sandbox.processes import libc

_PAUSE_SECONDS = 0.01
_SPLICE_F_NONBLOCK = 2


def open_pipe(call: TrappedCall, path: str, flags: int) -> int:
    """Open the pipe as `os.open` would. An open that must wait is deferred, and responds to the call by itself."""
    if flags & os.O_NONBLOCK or flags & os.O_ACCMODE == os.O_RDWR:
        return os.open(path, flags)
    return call.defer_with_result(partial(_open_blocking, path, flags))


def _open_blocking(path: str, flags: int, call: TrappedCall) -> DescriptorResult:
    opened = (_await_reader if flags & os.O_WRONLY else _await_writer)(call, path, flags | os.O_NONBLOCK)
    os.set_blocking(opened, True)
    return DescriptorResult(opened, close_on_exec=bool(flags & os.O_CLOEXEC))


def _await_reader(call: TrappedCall, path: str, flags: int) -> int:
    while True:
        call.raise_if_withdrawn()
        try:
            return call.close_later(os.open(path, flags))
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
        time.sleep(_PAUSE_SECONDS)


def _await_writer(call: TrappedCall, path: str, flags: int) -> int:
    opened = call.close_later(os.open(path, flags))
    _, spare = map(call.close_later, os.pipe())
    poll = select.poll()
    poll.register(opened, select.POLLIN)
    while not (_has_writer(opened, spare) or poll.poll(_PAUSE_SECONDS * 1000)):  # `poll` sees one that has gone again
        call.raise_if_withdrawn()
    return opened


def _has_writer(reader: int, spare: int) -> bool:
    """Whether a pipe has a writer, or data. `tee` answers as a read would, but takes nothing out."""
    try:
        return libc.call("tee", reader, spare, 1, _SPLICE_F_NONBLOCK) > 0
    except BlockingIOError:
        return True
