"""The thread that answers a run's trapped calls."""

import errno
import fcntl
import os
import select
import threading
from contextlib import suppress
from functools import cache

from remit.sandbox import filters, libc
from remit.sandbox.ruleset import Ruleset
from remit.sandbox.supervisor import metadata, processes, split_folders
from remit.sandbox.supervisor.call import Call, Proceed
from remit.sandbox.tree import KILL_PATIENCE

_SET_FLAGS, _WAKE_ON_SAME_PROCESSOR = 0x40082104, 1

_HANDLERS = {
    filters.syscall_number(name): handler
    for name, handler in (metadata.HANDLERS | processes.HANDLERS | split_folders.HANDLERS).items()
}


@cache
def traps(*, signals: bool, split: bool) -> bytes:
    """The filter that sends a supervisor its calls. Those for split folders include every open, so they cost most."""
    files = [*metadata.HANDLERS, *(split_folders.HANDLERS if split else ())]
    return filters.traps([*map(filters.Rule, files), *processes.rules(signals=signals)])


class Supervisor:
    """Owns the listener. Once that is closed, every trapped call fails."""

    def __init__(self, listener: int, ruleset: Ruleset) -> None:
        os.set_inheritable(listener, False)
        with suppress(OSError):  # faster, where the kernel has it
            fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_SAME_PROCESSOR)
        self._listener = listener
        self._ruleset = ruleset
        self._closing = os.eventfd(0)
        self._thread = threading.Thread(target=self._serve, name="supervisor", daemon=True)
        self._thread.start()

    def close(self) -> None:
        os.eventfd_write(self._closing, 1)
        self._thread.join(KILL_PATIENCE)  # it may be stuck in a call to a file server
        if not self._thread.is_alive():
            os.close(self._closing)

    def _serve(self) -> None:
        try:
            libc.drop_capabilities()  # what it does for the run, it does with no more privilege than the run has
            poll = select.poll()
            poll.register(self._listener, select.POLLIN)
            poll.register(self._closing, select.POLLIN)
            while poll.poll() == [(self._listener, select.POLLIN)]:
                # ENOENT means that the caller was killed or interrupted meanwhile.
                with suppress(FileNotFoundError, InterruptedError), Call(self._listener) as call:
                    self._answer(call)
        finally:
            os.close(self._listener)

    def _answer(self, call: Call) -> None:
        try:
            if opened := _HANDLERS[call.number](call, self._ruleset):
                return call.hand_over(opened)
        except Proceed:
            return call.answer(proceed=True)
        except OSError as error:
            return call.answer(error=error.errno or errno.EPERM)
        return call.answer()
