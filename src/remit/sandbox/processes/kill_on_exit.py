"""Has a process group killed when this process dies, even by SIGKILL and with nobody left to clear up."""

import fcntl
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

if sys.platform == "linux":

    def _unused_pipe() -> tuple[int, int]:
        """Whichever end closes first, the other kills its owner."""
        ends = os.pipe()
        for end in ends:
            fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
        return ends

    lasting_pipe = cache(_unused_pipe)
    """For one group after another, at less cost."""

    @contextmanager
    def ended_with_us(group: int) -> Iterator[None]:
        ends = _unused_pipe()
        try:
            for end in ends:
                fcntl.fcntl(end, fcntl.F_SETOWN, -group)
            yield
        finally:
            for end in ends:
                os.close(end)

else:

    @contextmanager
    def ended_with_us(group: int) -> Iterator[None]:
        """No other kernel does this by itself. A shell that is nobody's child waits for the pipe to close."""
        reader, writer = os.pipe()
        try:
            script = f"exec 3<&0; {{ read -r _ <&3 || kill -s KILL -- -{group}; }} &"
            quiet = subprocess.DEVNULL
            subprocess.run(
                ["/bin/sh", "-c", script], stdin=reader, stdout=quiet, stderr=quiet, env={}, start_new_session=True
            )
            yield
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGKILL)
            os.write(writer, b"\n")
            os.close(writer)
            os.close(reader)
