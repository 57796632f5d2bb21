"""What protects the machine from a run that outruns the gauge."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
import resource
from contextlib import suppress

_ROOM_FOR_OTHERS = 4096


def set_backstops(pid: int, processes: int | None) -> None:
    """For a process that has not yet run any of the task. Its children inherit them."""
    with suppress(OSError):  # If the machine runs out of memory, the run goes first.
        score = os.open(f"/proc/{pid}/oom_score_adj", os.O_WRONLY)
        try:
            os.write(score, b"1000")
        finally:
            os.close(score)
    if processes is None:
        return
    with suppress(OSError):
        # The kernel counts all of a user's threads against this limit, and holds root to none.
        with open("/proc/loadavg", "rb", buffering=0) as file:
            ceiling = int(file.read(100).split()[3].partition(b"/")[2]) + processes + _ROOM_FOR_OTHERS
        if not 0 <= resource.getrlimit(resource.RLIMIT_NPROC)[0] < ceiling:
            resource.prlimit(pid, resource.RLIMIT_NPROC, (ceiling, ceiling))
