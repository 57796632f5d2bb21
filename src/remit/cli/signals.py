"""Being told to stop."""

import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_ECHO_SECONDS = 0.05
"""Wrappers such as `timeout` deliver one signal twice, which must not count as being told twice."""


@contextmanager
def on_stop_signal(handler: Callable[[], None]) -> Iterator[None]:
    last = -math.inf

    def receive(*_: object) -> None:
        nonlocal last
        is_echo, last = time.monotonic() - last < _ECHO_SECONDS, time.monotonic()
        if not is_echo:
            handler()

    # A hang-up that is being ignored, as under nohup, stays ignored.
    hangup = [] if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else [signal.SIGHUP]
    before = {number: signal.signal(number, receive) for number in (signal.SIGINT, signal.SIGTERM, *hangup)}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
