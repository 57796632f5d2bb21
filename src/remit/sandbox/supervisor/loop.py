"""The thread that answers a run's trapped calls."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import fcntl
import os
import select
import threading
from contextlib import suppress
from functools import cache

from remit.sandbox import filters, libc
from remit.sandbox.backstops import set_backstops
from remit.sandbox.child import Loopback
from remit.sandbox.filters import Rule, by_number
from remit.sandbox.ruleset import Ruleset
from remit.sandbox.supervisor import disks, metadata, processes, sockets, split_folders, writes
from remit.sandbox.supervisor.call import Call, Deferred, Opened, Proceed, pass_unread, respond
from remit.sandbox.tree import KILL_PATIENCE
from remit.sandbox.witness import Witness

_SET_FLAGS, _WAKE_ON_SAME_PROCESSOR = 0x40082104, 1
_PR_SET_SECCOMP = 22

_FOR_LANDLOCK = by_number(metadata.HANDLERS | processes.HANDLERS)
_FOR_SPLIT_FOLDERS = _FOR_LANDLOCK | by_number(split_folders.HANDLERS)
_END_OF_SET_UP = by_number({"prctl": Rule("prctl", (filters.equals(0, _PR_SET_SECCOMP),)), "seccomp": Rule("seccomp")})
"""The last thing that bubblewrap does, before it runs the command, is to load our other filter."""


@cache
def bubblewrap_traps(*, any_host: bool, listens: bool) -> bytes:
    others = [*disks.CALLS.values(), *_END_OF_SET_UP.values()]
    return filters.traps([*writes.rules(), *sockets.rules(any_host, listens), *others])


@cache
def landlock_traps(*, any_host: bool, listens: bool, signals: bool, split: bool) -> bytes:
    """Those for split folders include every open, so they cost most."""
    files = writes.rules(every_open=split)
    return filters.traps([*files, *sockets.rules(any_host, listens), *processes.rules(signals=signals)])


class Supervisor:
    """Owns the listener. Once that is closed, every trapped call fails."""

    def __init__(
        self,
        listener: int,
        witness: Witness,
        loopback: Loopback,
        ruleset: Ruleset | None = None,
        most_processes: int | None = None,
    ) -> None:
        """Under bubblewrap there is no ruleset, and the limit on processes is set from here."""
        self._most_processes = most_processes
        os.set_inheritable(listener, False)
        with suppress(OSError):  # faster, where the kernel has it
            fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_SAME_PROCESSOR)
        self._listener = listener
        self._witness = witness
        self._ruleset = ruleset
        self._handlers = _FOR_SPLIT_FOLDERS if ruleset and ruleset.falls_short else _FOR_LANDLOCK
        self._sockets = sockets.Sockets(witness, loopback)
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
            waiting, is_setting_up = [(self._listener, select.POLLIN)], self._ruleset is None
            while poll.poll() == waiting:
                try:
                    if is_setting_up:
                        is_setting_up = self._pass_set_up()
                    else:
                        with Call(self._listener) as call:
                            self._answer(call)
                except (FileNotFoundError, InterruptedError):
                    pass  # the caller was killed or interrupted meanwhile
        finally:
            os.close(self._listener)
            self._sockets.close()

    def _pass_set_up(self) -> bool:
        """Let one of bubblewrap's own hundred or so calls go on, unread. False if it was the last."""
        number, thread, go_on = pass_unread(self._listener)
        if is_last := number in _END_OF_SET_UP:
            set_backstops(thread, self._most_processes)
        respond(self._listener, go_on)
        return not is_last

    def _answer(self, call: Call) -> None:
        try:
            if opened := self._handle(call):
                return call.hand_over(opened)
        except Deferred:
            return None
        except Proceed:
            return call.answer(proceed=True)
        except OSError as error:
            return call.answer(error=error.errno or errno.EPERM)
        return call.answer()

    def _handle(self, call: Call) -> Opened | None:
        if call.number in sockets.CALLS:
            return self._sockets.handle(call)
        if call.number in disks.CALLS:
            disks.handle(call)
            return None
        if call.number in _END_OF_SET_UP:  # it ends twice: in the namespace's first process, and in the command's
            set_backstops(call.thread, self._most_processes)
        if writes.observe(call, self._witness):
            return None
        if self._ruleset and (handler := self._handlers.get(call.number)):
            return handler(call, self._ruleset)
        raise Proceed
