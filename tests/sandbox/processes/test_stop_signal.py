import fcntl
import os
import resource
import time
from contextlib import ExitStack

from remit.sandbox.processes.stop_signal import StopReason, StopSignal


def test_a_descriptor_past_what_select_takes_is_watched():
    with ExitStack() as cleanup:
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
        cleanup.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        reader, writer = os.pipe()
        high = fcntl.fcntl(reader, fcntl.F_DUPFD, 1500)
        for each in (reader, writer, high):
            cleanup.callback(os.close, each)
        stop_signal = StopSignal(high, None, start := time.monotonic() + 0.0025)
        stop_signal.wait_for_start_time()
        assert (time.monotonic() >= start, stop_signal.reason()) == (True, None)
        os.write(writer, b".")
        (stop_signal := StopSignal(high, None, time.monotonic() + 3600)).wait_for_start_time()
        assert stop_signal.reason() is StopReason.CANCELLED
