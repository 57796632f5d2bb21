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

from remit.sandbox.access_recorder import AccessRecorder, WriteStopped
from remit.sandbox.linux.namespaces import Namespaces
from remit.sandbox.linux.ruleset import Ruleset
from remit.sandbox.linux.seccomp import syscall_number
from remit.sandbox.linux.supervisor import shared_ipc, sockets
from remit.sandbox.linux.supervisor.call import (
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
from remit.sandbox.linux.supervisor.callers import Callers
from remit.sandbox.linux.supervisor.fast_path import Screen
from remit.sandbox.linux.supervisor.files import Files
from remit.sandbox.linux.supervisor.processes import Processes
from remit.sandbox.linux.supervisor.signatures import BY_NUMBER, Operation
from remit.sandbox.linux.supervisor.unwatched import see_start
from remit.sandbox.policy.system import kernel_version
from remit.sandbox.processes import libc
from remit.sandbox.processes.child import Loopback
from remit.sandbox.processes.tree import KILL_PATIENCE
from remit.wakeup_pipe import WakeupPipe

_SET_FLAGS, _WAKE_ON_SAME_PROCESSOR = 0x40082104, 1
_EXECVE = syscall_number("execve")
_BLANK = bytes(NOTIFICATION.size)
_CHANGES = frozenset(number for number, each in BY_NUMBER.items() if each.operation is Operation.CHANGE)
_MAY_MOVE_LINKS = (Operation.RENAME, Operation.HARD_LINK, Operation.MAKE_LINK, Operation.REMOVE)
_RECEIVING_ENDS_WITH_THE_RUN = kernel_version() >= (6, 11)
"""Before that it would wait for ever, so each call has to be polled for first."""


class Supervisor:
    """Takes the listener of a command's filter from `line`, and owns it. Once that is closed, trapped calls fail."""

    def __init__(
        self,
        line: socket.socket,
        witness: AccessRecorder,
        loopback: Loopback,
        ruleset: Ruleset,
        namespaces: Namespaces | None,
    ) -> None:
        self._witness, self._loopback, self._ruleset, self._namespaces = witness, loopback, ruleset, namespaces
        self._mounts = list(namespaces.mounts) if namespaces else []
        self._processes = Processes(witness, namespaces.pid if namespaces and namespaces.has_own_pids else None)
        self._ipc = shared_ipc.SharedIpc()
        self._memory, self._callers = Memory(), Callers(is_watched=witness.traps.is_watched)
        self.fault: Exception | None = None
        """What stopped it early. Every trapped call has failed since."""
        self._closing = WakeupPipe()
        self._thread = threading.Thread(target=self._serve, args=(line,), name="supervisor", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.wake()
        self._thread.join(KILL_PATIENCE)  # it may be stuck in a call to a file server
        if not self._thread.is_alive():
            self._closing.close()

    @cached_property
    def _files(self) -> Files:
        return Files(self._ruleset, self._witness, self._processes, self._callers, self._mounts)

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
        except Exception as error:
            self.fault = error
        finally:
            os.close(listener)
            self._ipc.close()
            with suppress(OSError):
                self._witness.complaints.close_logs()
            self._callers.close()
            if "_sockets" in vars(self):
                self._sockets.close()

    def _answer_all(self, listener: int) -> None:
        """This is all that a plain call costs, so it makes as few calls of its own as it can."""
        poll = select.poll()
        poll.register(listener, select.POLLIN)
        poll.register(self._closing, select.POLLIN)
        waiting, witness, traps, next_id = [(listener, select.POLLIN)], self._witness, self._witness.traps, None
        screen = Screen(self._ruleset, witness, self._callers, self._mounts)
        # Landlock does not judge modes and times, so with no read-only mounts each such change is made here.
        changes = () if self._ruleset.has_mounts else _CHANGES
        is_screened = bool(witness.recorder or self._ruleset.reach.view.redirected)
        ioctl, unpack, pack, passes = fcntl.ioctl, NOTIFICATION.unpack, RESPONSE.pack, screen.passes
        may_block, start_of_unwatched = False, None if traps.is_watched else _EXECVE
        while may_block or poll.poll() == waiting:
            try:
                fields = unpack(ioctl(listener, RECEIVE, _BLANK))
                may_block, call_id, number = _RECEIVING_ENDS_WITH_THE_RUN, fields[0], fields[2]
                if call_id != next_id and next_id is not None:  # ids go up by one
                    traps.interrupted += 1
                traps.calls, next_id, is_plain = traps.calls + 1, call_id + 1, False
                if number == start_of_unwatched:
                    pass
                elif number in changes and not is_screened:
                    is_plain = not witness.protects_files
                elif signature := BY_NUMBER.get(number):
                    try:
                        is_plain = passes(fields[1], signature, fields[3:])
                    except WriteStopped:
                        ioctl(listener, SEND, pack(call_id, 0, -errno.EPERM, 0))
                        continue
                    if not is_plain and signature.operation in _MAY_MOVE_LINKS:
                        screen.forget()
                if is_plain and number not in changes:
                    ioctl(listener, SEND, pack(call_id, 0, 0, CONTINUE))
                else:
                    self._answer(listener, fields, is_change=number in changes, is_plain=is_plain)
            except (FileNotFoundError, InterruptedError):
                may_block = False  # the caller was killed or interrupted meanwhile, or was the last

    def _answer(self, listener: int, fields: Sequence[int], *, is_change: bool, is_plain: bool) -> None:
        call = Call(listener, fields, self._memory, self._ruleset.reach.view)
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
        finally:
            call.close()
        return call.answer(result or 0)

    def _handle(self, call: Call) -> Result:
        if call.number == _EXECVE and not self._witness.traps.is_watched:
            see_start(call, self._witness)
        if signature := BY_NUMBER.get(call.number):
            return self._files.handle(call, signature)
        if call.number in sockets.CALLS:
            return self._sockets.handle(call)
        if call.number in shared_ipc.BY_NUMBER:
            return self._ipc.handle(call)
        self._processes.handle(call)
        return None
