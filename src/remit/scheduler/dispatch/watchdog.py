"""A process beside a worker that ends the worker's runs when its lease runs out, even if the worker is frozen.

Each line of its input is a new deadline by `steady_time`. A deadline of 0 means that the lease has been lost.
"""

import math
import os
import select
import signal
import sys
import time

_POLL_SECONDS, _GRACE_SECONDS = 0.25, 2.0
# Linux's monotonic clock stands still while the machine sleeps, and the database's does not.
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def steady_time() -> float:
    """Return the seconds by a monotonic clock that, on Linux, goes on while the machine sleeps."""
    return time.clock_gettime(_CLOCK)


def main(worker_id: str) -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # a service manager signals every process, and the worker then drains
    from remit.scheduler.worker_mark import end_runners

    ends_at, unread = math.inf, b""
    while True:
        lines: list[bytes] = []
        if select.select([0], [], [], _POLL_SECONDS)[0]:
            if not (received := os.read(0, 65536)):
                # The worker is dead. Its runners record their progress and exit, unless they are stopped.
                time.sleep(max(0, min(_GRACE_SECONDS, ends_at - steady_time())))
                end_runners(worker_id)
                return
            *lines, unread = (unread + received).split(b"\n")
        deadlines = list(map(float, lines))
        ends_at = deadlines[-1] if deadlines else ends_at
        if 0.0 in deadlines or steady_time() >= ends_at:
            end_runners(worker_id)


if __name__ == "__main__":
    main(sys.argv[1])
