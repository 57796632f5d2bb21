"""The thread that answers a run's trapped calls."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import fcntl
import os
import select
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from remit.sandbox import libc
from remit.sandbox.child import Loopback
from remit.sandbox.namespaces import Namespaces
from remit.sandbox.ruleset import Ruleset
from remit.sandbox.supervisor import shared_ipc, sockets
from remit.sandbox.supervisor.call import (
    CONTINUE,
    NOTIFICATION,
    RECEIVE,
    RESPONSE,
    SEND,
    Call,
    Deferred,
    Memory,
    Opened,
    Proceed,
    Result,
)
from remit.sandbox.supervisor.files import Files
from remit.sandbox.supervisor.processes import Processes
from remit.sandbox.supervisor.screen import Screen
from remit.sandbox.supervisor.signatures import BY_NUMBER, Operation
from remit.sandbox.tree import KILL_PATIENCE
from remit.sandbox.witness import Witness, WriteStopped

_SET_FLAGS, _WAKE_ON_SAME_PROCESSOR = 0x40082104, 1
_BLANK = bytes(NOTIFICATION.size)


class Supervisor:
    """Takes the listener of a command's filter from `line`, and owns it. Once that is closed, trapped calls fail."""

    def __init__(
        self, line: socket.socket, witness: Witness, loopback: Loopback, ruleset: Ruleset, namespaces: Namespaces | None
    ) -> None:
        self._witness, self._loopback, self._ruleset, self._namespaces = witness, loopback, ruleset, namespaces
        self._mounts = list(namespaces.mounts) if namespaces else []
        self._processes = Processes(witness, namespaces.pid if namespaces and namespaces.has_own_pids else None)
        self._ipc = shared_ipc.SharedIpc()
        self._memory = Memory()
        self._closing = os.eventfd(0)
        self._thread = threading.Thread(target=self._serve, args=(line,), name="supervisor", daemon=True)
        self._thread.start()

    def close(self) -> None:
        os.eventfd_write(self._closing, 1)
        self._thread.join(KILL_PATIENCE)  # it may be stuck in a call to a file server
        if not self._thread.is_alive():
            os.close(self._closing)

    @cached_property
    def _files(self) -> Files:
        return Files(self._ruleset, self._witness, self._processes, self._mounts)

    @cached_property
    def _sockets(self) -> sockets.Sockets:
        namespaces = self._namespaces
        private_socket = namespaces.new_socket if namespaces and namespaces.has_own_network else None
        return sockets.Sockets(self._witness, self._loopback, self._ruleset.abi, private_socket)

    def _serve(self, line: socket.socket) -> None:
        libc.drop_capabilities()  # what it does for the run, it does with no more privilege than the run has
        with line:
            if not (received := socket.recv_fds(line, 1, 1, socket.MSG_CMSG_CLOEXEC)[1]):
                return
        os.set_inheritable(listener := received[0], False)
        try:
            with suppress(OSError):  # faster, where the kernel has it
                fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_SAME_PROCESSOR)
            self._answer_all(listener)
        finally:
            os.close(listener)
            self._ipc.close()
            if "_sockets" in vars(self):
                self._sockets.close()

    def _answer_all(self, listener: int) -> None:
        poll = select.poll()
        poll.register(listener, select.POLLIN)
        poll.register(self._closing, select.POLLIN)
        waiting, traps, next_id = [(listener, select.POLLIN)], self._witness.traps, None
        screen = Screen(self._ruleset, self._witness, self._memory, self._mounts)
        makes_changes = not self._ruleset.has_mounts
        # With nothing to keep or to redirect, a change that is made here anyway needs no screening first.
        changes_at_once = not (self._witness.recorder or self._ruleset.reach.view.redirected)
        ioctl, unpack, pack, passes = fcntl.ioctl, NOTIFICATION.unpack, RESPONSE.pack, screen.passes
        while poll.poll() == waiting:
            try:
                fields = unpack(ioctl(listener, RECEIVE, _BLANK))
                # Ids go up by one, so a gap is a call that a signal cut short before it was received.
                traps.interrupted += fields[0] != next_id and next_id is not None
                traps.calls += 1
                next_id = fields[0] + 1
                signature, is_plain = BY_NUMBER.get(fields[2]), False
                is_change = makes_changes and signature is not None and signature.operation is Operation.CHANGE
                if is_change and changes_at_once:
                    is_plain = not self._witness.protects_files
                elif signature:
                    try:
                        is_plain = passes(fields[1], signature, fields[3:])
                    except WriteStopped:
                        ioctl(listener, SEND, pack(fields[0], 0, -errno.EPERM, 0))
                        continue
                    if is_plain and not is_change:
                        ioctl(listener, SEND, pack(fields[0], 0, 0, CONTINUE))
                        continue
                    if signature.second or signature.operation is Operation.MAKE_LINK:
                        screen.forget()
                self._answer(listener, fields, is_change=is_change, is_plain=is_plain)
            except (FileNotFoundError, InterruptedError):
                pass  # the caller was killed or interrupted meanwhile

    def _answer(self, listener: int, fields: Sequence[int], *, is_change: bool, is_plain: bool) -> None:
        with Call(listener, fields, self._memory, self._ruleset.reach.view) as call:
            try:
                if is_change:
                    result = self._files.change(call, BY_NUMBER[call.number], is_plain=is_plain)
                else:
                    result = self._handle(call)
                if isinstance(result, Opened):
                    return call.hand_over(result)
            except Deferred:
                return None
            except Proceed:
                return call.answer(proceed=True)
            except WriteStopped:
                return call.answer(error=errno.EPERM)
            except OSError as error:
                return call.answer(error=error.errno or errno.EPERM)
            return call.answer(result or 0)

    def _handle(self, call: Call) -> Result:
        if signature := BY_NUMBER.get(call.number):
            return self._files.handle(call, signature)
        if call.number in sockets.CALLS:
            return self._sockets.handle(call)
        if call.number in shared_ipc.BY_NUMBER:
            return self._ipc.handle(call)
        self._processes.handle(call)
        return None
