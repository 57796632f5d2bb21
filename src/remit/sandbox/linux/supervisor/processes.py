"""Handles the calls that signal, inspect or reschedule a process, so that a run affects only its own processes."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import fcntl
import os
from collections.abc import Callable
from typing import NoReturn

from pyseccomp import NE, Arg

from remit.model.outcome import Refusal
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.linux.seccomp import SyscallRule, int_argument_equals, key_by_syscall_number
from remit.sandbox.linux.supervisor.call import ContinueInKernel, TrappedCall, os_error
from remit.sandbox.processes import tree

_F_SETOWN_EX, _FIOSETOWN, _SIOCSPGRP = 15, 0x8901, 0x8902
_IOPRIO_WHO_PROCESS = 1

_SCHEDULING = ("prlimit64", "sched_setaffinity", "sched_setscheduler", "sched_setparam", "sched_setattr")
_SIGNALLING = ("tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
_KILL = key_by_syscall_number({"kill": "kill"})


def process_trap_rules(*, watched: bool, own_pids: bool, scoped: bool) -> list[SyscallRule]:
    """Return the process calls to trap.

    Fewer are needed with `own_pids`, where a PID namespace hides other processes, and with `scoped`, where Landlock
    keeps signals inside the run.
    """
    # Signal 0 asks whether a process is there, which the kernel would answer falsely.
    kill = (
        SyscallRule("kill")
        if watched or not (own_pids or scoped)
        else SyscallRule("kill", (int_argument_equals(1, 0),))
    )
    if own_pids:
        return [kill]
    scheduling = [
        *(SyscallRule(name, (Arg(0, NE, 0),)) for name in _SCHEDULING),
        SyscallRule("setpriority"),
        SyscallRule("ioprio_set"),
    ]
    if scoped:
        return [kill, *scheduling]
    return [
        kill,
        *scheduling,
        *map(SyscallRule, (*_SIGNALLING, "pidfd_send_signal")),
        # A descriptor's owner is sent SIGIO, or any signal that F_SETSIG names.
        *(SyscallRule("fcntl", (int_argument_equals(1, command),)) for command in (fcntl.F_SETOWN, _F_SETOWN_EX)),
        *(SyscallRule("ioctl", (int_argument_equals(1, request),)) for request in (_FIOSETOWN, _SIOCSPGRP)),
    ]


class ProcessCallHandler:
    """Handles a command's `kill` and related calls, and tells its own processes from the host's."""

    def __init__(self, recorder: AccessRecorder, init_pid: int | None) -> None:
        """`init_pid` is the host's id of process 1 in the run's PID namespace, if it has one."""
        self._recorder, self._init_pid = recorder, init_pid
        self._own_ids: set[int] = set()

    def handle(self, call: TrappedCall) -> None:
        """Let a call on one of the run's own processes continue, and refuse or answer a call on any other."""
        if call.number not in _KILL:
            return _HANDLERS[call.number](call)
        target, signal_number = call.int_argument(0), call.int_argument(1)
        if not self.is_foreign(call, abs(target)) or target in (0, -1):
            if self._init_pid:
                raise ContinueInKernel
            return _continue_if_own(target)
        if signal_number and self._init_pid and not _can_be_signalled(target):
            raise ContinueInKernel  # the run means an exited process of its own, whose id the host uses too
        if signal_number:
            name = tree.read_proc_file(abs(target), "comm").decode(errors="replace").strip()
            self._recorder.record_refusal(Refusal("signal", f"process {name}"))
            raise os_error(errno.EPERM)
        if not self._recorder.permissions.processes:
            self.refuse_inspection(error=errno.EPERM)
        return os.kill(target, 0)

    def is_foreign(self, call: TrappedCall, pid: int) -> bool:
        """Whether a process id, as the run gives it, belongs to a process on the host that is not the run's."""
        # An id that has meant one of the run's processes still does once that has ended, as in `while kill -0 $!`.
        if (
            self._init_pid
            and pid > 1
            and (pid in self._own_ids or os.path.exists(f"/proc/{call.thread}/root/proc/{pid}"))
        ):
            self._own_ids.add(pid)
            return False
        # Asked twice, since the walk up through its parents fails if one of them exits just then.
        if tree.is_descendant(pid) or tree.is_descendant(pid) or not tree.find_process(pid):
            return False
        # A host process that is newer than the run may only share its id with an exited process of the run's.
        return not self._init_pid or _start_time(pid) <= _start_time(self._init_pid)

    def refuse_inspection(self, *, incidental: bool = False, error: int = errno.EACCES) -> NoReturn:
        """Record that the run lacks the `processes` permission, and fail the call."""
        self._recorder.record_refusal(Refusal("processes", "processes", "processes", incidental=incidental))
        raise os_error(error)


def _can_be_signalled(target: int) -> bool:
    """Whether, with no sandbox, a signal to this process or group would reach a program on the host."""
    try:
        os.kill(target, 0)
    except OSError:
        return False
    return bool(tree.read_proc_file(abs(target), "cmdline"))  # the kernel's threads have none


def _start_time(pid: int) -> int:
    """Return when a process started, in clock ticks since boot, or 0 if it has gone."""
    fields = tree.read_proc_file(pid, "stat").rpartition(b") ")[2].split()
    return int(fields[19]) if fields else 0


def _continue_if_own(target: int) -> None:
    """Let the call continue if its target is the run's own, and fail it otherwise.

    `target` is as for `kill`: a process, 0 for the caller or its group, or a negated group. A group never spans
    sessions, so one member tells whose it is.
    """
    if target >= 0:
        if target == 0 or tree.is_descendant(target):
            raise ContinueInKernel
        raise os_error(errno.EPERM if tree.find_process(target) else errno.ESRCH)
    if any(process.group == -target for process in tree.descendants()):
        raise ContinueInKernel
    raise os_error(errno.EPERM if target == -1 or tree.find_process(-target) else errno.ESRCH)


def _handle_priority(which_process: int, call: TrappedCall) -> None:
    """Handle `setpriority` or `ioprio_set`. `which_process` is the first argument's value for a single process."""
    # The first argument says whether the target is a process, a group or all of a user's processes.
    sign = {which_process: 1, which_process + 1: -1}.get(call.int_argument(0))
    if sign is None or call.int_argument(1) < 0:
        raise os_error(errno.EPERM)
    _continue_if_own(sign * call.int_argument(1))


def _handle_set_owner(call: TrappedCall) -> None:
    if call.int_argument(1) != fcntl.F_SETOWN:
        raise os_error(errno.EPERM)
    _continue_if_own(call.int_argument(2))


def _fail(error_number: int) -> None:
    raise os_error(error_number)


_HANDLERS: dict[int, Callable[[TrappedCall], None]] = key_by_syscall_number(
    {
        **dict.fromkeys((*_SCHEDULING, *_SIGNALLING), lambda call: _continue_if_own(call.int_argument(0))),
        "setpriority": lambda call: _handle_priority(os.PRIO_PROCESS, call),
        "ioprio_set": lambda call: _handle_priority(_IOPRIO_WHO_PROCESS, call),
        "fcntl": _handle_set_owner,
        # These name the process in memory or by a descriptor, either of which could be swapped after a check.
        "ioctl": lambda _: _fail(errno.EPERM),
        "pidfd_send_signal": lambda _: _fail(errno.ENOSYS),
    }
)
