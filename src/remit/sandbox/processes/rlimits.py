"""Kernel limits that protect the machine from a run that grows faster than the resource monitor can sample it."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
import resource
from contextlib import suppress

_HEADROOM_THREADS = 4096


def set_kernel_limits(pid: int, process_limit: int | None) -> None:
    """Make a process the OOM killer's first choice, and cap a fork bomb with RLIMIT_NPROC.

    Call this before the process runs any of the task. Its children inherit both settings.
    """
    with suppress(OSError):  # If the machine runs out of memory, the run goes first.
        score = os.open(f"/proc/{pid}/oom_score_adj", os.O_WRONLY)
        try:
            os.write(score, b"1000")
        finally:
            os.close(score)
    if process_limit is None:
        return
    with suppress(OSError):
        # The kernel counts all of a user's threads against this limit, so start from how many the machine has now. It
        # does not apply the limit to root.
        with open("/proc/loadavg", "rb", buffering=0) as file:
            ceiling = int(file.read(100).split()[3].partition(b"/")[2]) + process_limit + _HEADROOM_THREADS
        if not 0 <= resource.getrlimit(resource.RLIMIT_NPROC)[0] < ceiling:
            resource.prlimit(pid, resource.RLIMIT_NPROC, (ceiling, ceiling))
