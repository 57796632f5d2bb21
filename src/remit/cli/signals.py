"""Being told to stop, or to restart."""

import math
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

_ECHO_SECONDS = 0.05
"""Wrappers such as `timeout` deliver one signal twice, which must not count as being told twice."""


@contextmanager
def on_signals(numbers: Sequence[int], handler: Callable[[int], None]) -> Iterator[None]:
    last = dict.fromkeys(numbers, -math.inf)

    def receive(number: int, _: object) -> None:
        # A stop that follows a restart at once is meant, but a hang-up that follows a stop is not.
        echoed = (at for each, at in last.items() if number == signal.SIGHUP or each != signal.SIGHUP)
        is_echo, last[number] = time.monotonic() - max(echoed) < _ECHO_SECONDS, time.monotonic()
        if not is_echo:
            handler(number)

    before = {number: signal.signal(number, receive) for number in numbers}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


@contextmanager
def on_stop_signal(handler: Callable[[], None]) -> Iterator[None]:
    # A hang-up that is being ignored, as under nohup, stays ignored.
    hangup = [] if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else [signal.SIGHUP]
    with on_signals((signal.SIGINT, signal.SIGTERM, *hangup), lambda _: handler()):
        yield
