"""A process beside a worker that ends its runs when its lease runs out. Each line of input is the new time for that."""

import math
import os
import select
import signal
import sys
import time

_LOOK_SECONDS, _LAST_WORD_SECONDS = 0.25, 2.0
# Linux's monotonic clock stands still while the machine sleeps, and the database's does not.
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def steady_time() -> float:
    return time.clock_gettime(_CLOCK)


def main(worker_id: str) -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # a service manager signals every process, and the worker then drains
    from remit.scheduler.runners import end_runners

    ends_at, unread = math.inf, b""
    while True:
        lines: list[bytes] = []
        if select.select([0], [], [], _LOOK_SECONDS)[0]:
            if not (news := os.read(0, 65536)):
                # The worker is dead. Its runners leave a last word and go, unless they are stopped.
                time.sleep(max(0, min(_LAST_WORD_SECONDS, ends_at - steady_time())))
                end_runners(worker_id)
                return
            *lines, unread = (unread + news).split(b"\n")
        times = list(map(float, lines))
        ends_at = times[-1] if times else ends_at
        if 0.0 in times or steady_time() >= ends_at:
            end_runners(worker_id)


if __name__ == "__main__":
    main(sys.argv[1])
