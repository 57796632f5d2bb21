"""The supervisor's thread, which receives a command's trapped calls and passes each to its handler."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import fcntl
import os
import select
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from remit.sandbox.access_recorder import AccessRecorder, WriteBlocked
from remit.sandbox.linux.namespaces import Namespaces
from remit.sandbox.linux.ruleset import LandlockRuleset
from remit.sandbox.linux.seccomp import syscall_number
from remit.sandbox.linux.supervisor import shared_ipc, sockets
from remit.sandbox.linux.supervisor.call import (
    FLAG_CONTINUE,
    NOTIF_RECV,
    NOTIF_SEND,
    NOTIFICATION,
    RESPONSE,
    CallResult,
    ContinueInKernel,
    DescriptorResult,
    MemoryReader,
    ResponseDeferred,
    TrappedCall,
)
from remit.sandbox.linux.supervisor.fast_path import FastPath
from remit.sandbox.linux.supervisor.files import FileCallHandler
from remit.sandbox.linux.supervisor.proc_cache import ProcCache
from remit.sandbox.linux.supervisor.processes import ProcessCallHandler
from remit.sandbox.linux.supervisor.signatures import SIGNATURES_BY_NUMBER, FileOperation
from remit.sandbox.linux.supervisor.unwatched import handle_execve
from remit.sandbox.policy.system import kernel_version
from remit.sandbox.processes import libc
from remit.sandbox.processes.child import LoopbackAccess
from remit.sandbox.processes.tree import KILL_TIMEOUT_SECONDS
from remit.wakeup_pipe import WakeupPipe

_NOTIF_SET_FLAGS, _WAKE_ON_SAME_PROCESSOR = 0x40082104, 1
_EXECVE = syscall_number("execve")
_EMPTY_NOTIFICATION = bytes(NOTIFICATION.size)
_METADATA_SYSCALLS = frozenset(
    number for number, signature in SIGNATURES_BY_NUMBER.items() if signature.operation is FileOperation.CHANGE_METADATA
)
_MAY_MOVE_LINKS = (FileOperation.RENAME, FileOperation.HARD_LINK, FileOperation.MAKE_SYMLINK, FileOperation.REMOVE)
_RECEIVE_FAILS_AFTER_EXIT = kernel_version() >= (6, 11)
"""Before Linux 6.11, receiving blocks for ever once the last process has exited, so each call is polled for first."""


class Supervisor:
    """Answers one command's trapped calls, on a thread that starts at once.

    It takes over the command's seccomp `listener`. Once that is closed, every trapped call fails.
    """

    def __init__(
        self,
        listener: int,
        recorder: AccessRecorder,
        loopback: LoopbackAccess,
        ruleset: LandlockRuleset,
        namespaces: Namespaces | None,
    ) -> None:
        self._recorder, self._loopback, self._ruleset, self._namespaces = recorder, loopback, ruleset, namespaces
        self._mounts = namespaces.mounts if namespaces else []
        self._processes = ProcessCallHandler(
            recorder, namespaces.pid if namespaces and namespaces.has_own_pids else None
        )
        self._ipc = shared_ipc.SysVIpcHandler()
        self._memory, self._proc_cache = MemoryReader(), ProcCache(is_watched=recorder.traps.is_watched)
        self.error: Exception | None = None
        """The exception that stopped the thread early. Every trapped call has failed since."""
        self._stop_pipe = WakeupPipe()
        self._thread = threading.Thread(target=self._serve, args=(listener,), name="supervisor", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop_pipe.wake()
        self._thread.join(KILL_TIMEOUT_SECONDS)  # it may be stuck in a call to a file server
        if not self._thread.is_alive():
            self._stop_pipe.close()

    @cached_property
    def _files(self) -> FileCallHandler:
        return FileCallHandler(self._ruleset, self._recorder, self._processes, self._proc_cache, self._mounts)

    @cached_property
    def _sockets(self) -> sockets.SocketCallHandler:
        namespaces = self._namespaces
        new_private_socket = namespaces.new_socket if namespaces and namespaces.has_own_network else None
        return sockets.SocketCallHandler(self._recorder, self._loopback, self._ruleset, new_private_socket)

    def _serve(self, listener: int) -> None:
        libc.drop_capabilities()  # so that emulated calls have no more privilege than the run
        try:
            with suppress(OSError):  # faster, where the kernel has it
                fcntl.ioctl(listener, _NOTIF_SET_FLAGS, _WAKE_ON_SAME_PROCESSOR)
            self._answer_calls(listener)
        except Exception as error:
            self.error = error
        finally:
            os.close(listener)
            self._ipc.close()
            with suppress(OSError):
                self._recorder.printed_refusals.close_logs()
            self._proc_cache.close()
            if "_sockets" in vars(self):
                self._sockets.close()

    def _answer_calls(self, listener: int) -> None:
        """Receive and answer calls until the command ends.

        This loop is the whole cost of an allowed call, so it makes as few calls of its own as it can.
        """
        poll = select.poll()
        poll.register(listener, select.POLLIN)
        poll.register(self._stop_pipe, select.POLLIN)
        call_is_waiting = [(listener, select.POLLIN)]
        recorder, traps, next_id = self._recorder, self._recorder.traps, None
        fast_path = FastPath(self._ruleset, recorder, self._proc_cache, self._mounts)
        # Landlock does not check modes and times, so with no read-only mounts each such change is emulated.
        metadata_syscalls = () if self._ruleset.has_mounts else _METADATA_SYSCALLS
        must_check_metadata = bool(recorder.journal or self._ruleset.path_rules.view.redirected)
        ioctl, unpack, pack, allows = fcntl.ioctl, NOTIFICATION.unpack, RESPONSE.pack, fast_path.allows
        may_block, unwatched_execve = False, None if traps.is_watched else _EXECVE
        while may_block or poll.poll() == call_is_waiting:
            try:
                fields = unpack(ioctl(listener, NOTIF_RECV, _EMPTY_NOTIFICATION))
                may_block, call_id, number = _RECEIVE_FAILS_AFTER_EXIT, fields[0], fields[2]
                if call_id != next_id and next_id is not None:  # ids go up by one, so a gap is a withdrawn call
                    traps.interrupted += 1
                traps.calls, next_id, is_allowed = traps.calls + 1, call_id + 1, False
                if number == unwatched_execve:
                    pass
                elif number in metadata_syscalls and not must_check_metadata:
                    is_allowed = not recorder.protects_files
                elif signature := SIGNATURES_BY_NUMBER.get(number):
                    try:
                        is_allowed = allows(fields[1], signature, fields[3:])
                    except WriteBlocked:
                        ioctl(listener, NOTIF_SEND, pack(call_id, 0, -errno.EPERM, 0))
                        continue
                    if not is_allowed and signature.operation in _MAY_MOVE_LINKS:
                        fast_path.clear_cache()
                if is_allowed and number not in metadata_syscalls:
                    ioctl(listener, NOTIF_SEND, pack(call_id, 0, 0, FLAG_CONTINUE))
                else:
                    self._answer_slowly(
                        listener, fields, is_metadata_change=number in metadata_syscalls, is_allowed=is_allowed
                    )
            except (FileNotFoundError, InterruptedError):
                may_block = False  # the caller was killed or interrupted meanwhile, or was the last

    def _answer_slowly(
        self, listener: int, fields: Sequence[int], *, is_metadata_change: bool, is_allowed: bool
    ) -> None:
        """Run a call's handler, and turn what that returns or raises into the response."""
        call = TrappedCall(listener, fields, self._memory, self._ruleset.path_rules.view)
        try:
            if is_metadata_change:
                result = self._files.handle_metadata_change(
                    call, SIGNATURES_BY_NUMBER[call.number], seems_allowed=is_allowed
                )
            else:
                result = self._dispatch(call)
            if isinstance(result, DescriptorResult):
                return call.respond_with_descriptor(result)
        except ResponseDeferred:
            return None
        except ContinueInKernel:
            return call.respond(continue_in_kernel=True)
        except WriteBlocked:
            return call.respond(error=errno.EPERM)
        except OSError as error:
            return call.respond(error=error.errno or errno.EPERM)
        finally:
            call.close()
        return call.respond(result or 0)

    def _dispatch(self, call: TrappedCall) -> CallResult:
        if call.number == _EXECVE and not self._recorder.traps.is_watched:
            handle_execve(call, self._recorder)
        if signature := SIGNATURES_BY_NUMBER.get(call.number):
            return self._files.handle(call, signature)
        if call.number in sockets.SYSCALLS:
            return self._sockets.handle(call)
        if call.number in shared_ipc.NAMES_BY_NUMBER:
            return self._ipc.handle(call)
        self._processes.handle(call)
        return None
