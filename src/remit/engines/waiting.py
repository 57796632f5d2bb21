"""Waits for work in another thread, but never past a cancel or the attempt's timeout."""

import select
import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from remit.model.outcome import AttemptEnded, Reason
from remit.sandbox.processes.stop_signal import StopReason, StopSignal
from remit.wakeup_pipe import WakeupPipe

_LONGEST_POLL_SECONDS = 3600.0


def end_if_stopped(stop_signal: StopSignal) -> None:
    """Raise AttemptEnded if the attempt has been cancelled, or its time has run out."""
    match stop_signal.reason():
        case StopReason.CANCELLED:
            raise AttemptEnded(Reason.REQUESTED, "The agent was cancelled before it finished.")
        case StopReason.TIMEOUT:
            raise AttemptEnded(Reason.TIMEOUT, "The agent had not finished when its time ran out.")


def wait_for_any(futures: Sequence[Future[Any]], stop_signal: StopSignal | None, seconds: float = float("inf")) -> None:
    """Return once one of the futures is done, the attempt must stop, or the seconds have passed."""
    deadline = time.monotonic() + seconds
    with WakeupPipe() as wakeup:
        poller = select.poll()
        for source in (wakeup, stop_signal) if stop_signal else (wakeup,):
            poller.register(source, select.POLLIN)
        for future in futures:
            future.add_done_callback(lambda _: wakeup.wake())
        if stop_signal and (remaining := stop_signal.remaining()) is not None:
            deadline = min(deadline, time.monotonic() + remaining)
        while (left := deadline - time.monotonic()) > 0 and not poller.poll(min(left, _LONGEST_POLL_SECONDS) * 1000):
            pass
