"""Calls that look at or act on another process, which must be one of the run's own."""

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
from remit.sandbox.linux.seccomp import Rule, by_number, equals
from remit.sandbox.linux.supervisor.call import Call, Proceed, failure
from remit.sandbox.processes import tree

_F_SETOWN_EX, _FIOSETOWN, _SIOCSPGRP = 15, 0x8901, 0x8902
_IOPRIO_WHO_PROCESS = 1

_SCHEDULING = ("prlimit64", "sched_setaffinity", "sched_setscheduler", "sched_setparam", "sched_setattr")
_SIGNALLING = ("tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
_KILL = by_number({"kill": "kill"})


def rules(*, watched: bool, own_pids: bool, scoped: bool) -> list[Rule]:
    """`own_pids`: a namespace hides other processes. `scoped`: Landlock keeps signals inside the run."""
    # Signal 0 asks whether a process is there, which the kernel would answer falsely.
    kill = Rule("kill") if watched or not (own_pids or scoped) else Rule("kill", (equals(1, 0),))
    if own_pids:
        return [kill]
    scheduling = [*(Rule(name, (Arg(0, NE, 0),)) for name in _SCHEDULING), Rule("setpriority"), Rule("ioprio_set")]
    if scoped:
        return [kill, *scheduling]
    return [
        kill,
        *scheduling,
        *map(Rule, (*_SIGNALLING, "pidfd_send_signal")),
        # A descriptor's owner is sent SIGIO, or any signal that F_SETSIG names.
        *(Rule("fcntl", (equals(1, command),)) for command in (fcntl.F_SETOWN, _F_SETOWN_EX)),
        *(Rule("ioctl", (equals(1, request),)) for request in (_FIOSETOWN, _SIOCSPGRP)),
    ]


class Processes:
    def __init__(self, witness: AccessRecorder, first_in_namespace: int | None) -> None:
        """`first_in_namespace`: if the run has its own process ids, the machine's id of the process that made them."""
        self._witness, self._first = witness, first_in_namespace
        self._own_ids: set[int] = set()

    def handle(self, call: Call) -> None:
        if call.number not in _KILL:
            return _HANDLERS[call.number](call)
        target, number = call.integer(0), call.integer(1)
        if not self.is_another(call, abs(target)) or target in (0, -1):
            if self._first:
                raise Proceed
            return _proceed_if_own(target)
        if number and self._first and not _could_be_signalled(target):
            raise Proceed  # it means one of its own that has ended, whose id is also in use on the machine
        if number:
            name = tree.read_about(abs(target), "comm").decode(errors="replace").strip()
            self._witness.refuse(Refusal("signal", f"process {name}"))
            raise failure(errno.EPERM)
        if not self._witness.permissions.processes:
            self.refuse_look(error=errno.EPERM)
        return os.kill(target, 0)

    def is_another(self, call: Call, pid: int) -> bool:
        """Whether the id, as the run gives it, is that of a process of the machine's which is not the run's."""
        # An id that has meant one of the run's processes still does once that has ended, as in `while kill -0 $!`.
        if self._first and pid > 2 and (pid in self._own_ids or os.path.exists(f"/proc/{call.thread}/root/proc/{pid}")):
            self._own_ids.add(pid)
            return False
        # The way up from a process of the run's is lost if it, or a parent, ends just then.
        if tree.is_descendant(pid) or tree.is_descendant(pid) or not tree.look_up(pid):
            return False
        # A later one may only share its id with a process of the run's that has ended.
        return not self._first or _started_at(pid) <= _started_at(self._first)

    def refuse_look(self, *, incidental: bool = False, error: int = errno.EACCES) -> NoReturn:
        self._witness.refuse(Refusal("processes", "processes", "processes", incidental=incidental))
        raise failure(error)


def _could_be_signalled(target: int) -> bool:
    """Whether, with no sandbox, a signal to this process or group would reach a program of the machine's."""
    try:
        os.kill(target, 0)
    except OSError:
        return False
    return bool(tree.read_about(abs(target), "cmdline"))  # the kernel's threads have none


def _started_at(pid: int) -> int:
    fields = tree.read_about(pid, "stat").rpartition(b") ")[2].split()
    return int(fields[19]) if fields else 0


def _proceed_if_own(target: int) -> None:
    """As for kill: a process, 0 for the caller or its group, or a group negated. A group never spans sessions."""
    if target >= 0:
        if target == 0 or tree.is_descendant(target):
            raise Proceed
        raise failure(errno.EPERM if tree.look_up(target) else errno.ESRCH)
    if any(process.group == -target for process in tree.descendants()):
        raise Proceed
    raise failure(errno.EPERM if target == -1 or tree.look_up(-target) else errno.ESRCH)


def _priority(of_process: int, call: Call) -> None:
    sign = {of_process: 1, of_process + 1: -1}.get(call.integer(0))  # a process, a group, else all of a user's
    if sign is None or call.integer(1) < 0:
        raise failure(errno.EPERM)
    _proceed_if_own(sign * call.integer(1))


def _set_owner(call: Call) -> None:
    if call.integer(1) != fcntl.F_SETOWN:
        raise failure(errno.EPERM)
    _proceed_if_own(call.integer(2))


def _refuse(number: int) -> None:
    raise failure(number)


_HANDLERS: dict[int, Callable[[Call], None]] = by_number(
    {
        **dict.fromkeys((*_SCHEDULING, *_SIGNALLING), lambda call: _proceed_if_own(call.integer(0))),
        "setpriority": lambda call: _priority(os.PRIO_PROCESS, call),
        "ioprio_set": lambda call: _priority(_IOPRIO_WHO_PROCESS, call),
        "fcntl": _set_owner,
        # These name the process in memory or by a descriptor, either of which could be swapped after a check.
        "ioctl": lambda _: _refuse(errno.EPERM),
        "pidfd_send_signal": lambda _: _refuse(errno.ENOSYS),
    }
)
