"""Arranges for a process group to be killed when this process dies, even if it dies by SIGKILL."""

import fcntl
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

if sys.platform == "linux":

    def _open_kill_pipe() -> tuple[int, int]:
        """Open an idle pipe. When either end closes, the kernel sends SIGKILL to the other end's owner (F_SETOWN)."""
        ends = os.pipe()
        for end in ends:
            fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
        return ends

    shared_kill_pipe = cache(_open_kill_pipe)
    """One such pipe for the life of this process, which is cheaper when groups come one after another."""

    @contextmanager
    def kill_group_on_exit(group: int) -> Iterator[None]:
        """Kill the process group when the block ends, or when this process dies."""
        ends = _open_kill_pipe()
        try:
            for end in ends:
                fcntl.fcntl(end, fcntl.F_SETOWN, -group)
            yield
        finally:
            for end in ends:
                os.close(end)

else:

    @contextmanager
    def kill_group_on_exit(group: int) -> Iterator[None]:
        """Kill the process group when the block ends, or when this process dies.

        Only Linux can do that by itself. Elsewhere an orphaned shell waits for a pipe to close, and sends the signal.
        """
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
