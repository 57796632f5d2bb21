"""Context managers that handle the signals to stop or restart, and put the earlier handlers back afterwards."""

import math
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

_DUPLICATE_SECONDS = 0.05
"""Wrappers such as `timeout` deliver one signal twice, which must not count as a second request."""


@contextmanager
def on_signals(numbers: Sequence[int], handler: Callable[[int], None]) -> Iterator[None]:
    """Call `handler` with the number of each of these signals, ignoring one that follows another at once."""
    last_received = dict.fromkeys(numbers, -math.inf)

    def receive(number: int, _: object) -> None:
        # A stop that follows a restart at once is meant, but a hang-up that follows a stop is not.
        earlier_times = (at for other, at in last_received.items() if number == signal.SIGHUP or other != signal.SIGHUP)
        is_duplicate, last_received[number] = (
            time.monotonic() - max(earlier_times) < _DUPLICATE_SECONDS,
            time.monotonic(),
        )
        if not is_duplicate:
            handler(number)

    previous_handlers = {number: signal.signal(number, receive) for number in numbers}
    try:
        yield
    finally:
        for number, previous in previous_handlers.items():
            signal.signal(number, previous)


@contextmanager
def on_stop_signal(handler: Callable[[], None]) -> Iterator[None]:
    """Call `handler` on Ctrl-C, SIGTERM or a hang-up."""
    # A hang-up that is being ignored, as under nohup, stays ignored.
    hangup = [] if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else [signal.SIGHUP]
    with on_signals((signal.SIGINT, signal.SIGTERM, *hangup), lambda _: handler()):
        yield
