"""Calls that act on another process, which must be one of the run's own."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import fcntl
import os
from functools import partial

from pyseccomp import NE, Arg

from remit.sandbox import tree
from remit.sandbox.filters import Rule, equals
from remit.sandbox.ruleset import Ruleset
from remit.sandbox.supervisor.call import Call, Handler, Proceed, failure

_F_SETOWN_EX, _FIOSETOWN, _SIOCSPGRP = 15, 0x8901, 0x8902
_IOPRIO_WHO_PROCESS = 1

_SCHEDULING = ("prlimit64", "sched_setaffinity", "sched_setscheduler", "sched_setparam", "sched_setattr")
_SIGNALLING = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")


def rules(*, signals: bool) -> list[Rule]:
    """`signals`: Landlock is too old to keep them inside the run."""
    scheduling = [*(Rule(name, (Arg(0, NE, 0),)) for name in _SCHEDULING), Rule("setpriority"), Rule("ioprio_set")]
    if not signals:
        return scheduling
    return [
        *scheduling,
        *map(Rule, (*_SIGNALLING, "pidfd_send_signal")),
        # A descriptor's owner is sent SIGIO, or any signal that F_SETSIG names.
        *(Rule("fcntl", (equals(1, command),)) for command in (fcntl.F_SETOWN, _F_SETOWN_EX)),
        *(Rule("ioctl", (equals(1, request),)) for request in (_FIOSETOWN, _SIOCSPGRP)),
    ]


def _proceed_if_own(target: int) -> None:
    """As for kill: a process, 0 for the caller or its group, or a group negated. A group never spans sessions."""
    if target >= 0:
        if target == 0 or tree.is_descendant(target):
            raise Proceed
        raise failure(errno.EPERM if tree.look_up(target) else errno.ESRCH)
    if any(process.group == -target for process in tree.descendants()):
        raise Proceed
    raise failure(errno.EPERM if target == -1 or tree.look_up(-target) else errno.ESRCH)


def _first_argument(call: Call, _: Ruleset) -> None:
    _proceed_if_own(call.integer(0))


def _priority(of_process: int, call: Call, _: Ruleset) -> None:
    sign = {of_process: 1, of_process + 1: -1}.get(call.integer(0))  # a process, a group, else all of a user's
    if sign is None or call.integer(1) < 0:
        raise failure(errno.EPERM)
    _proceed_if_own(sign * call.integer(1))


def _set_owner(call: Call, _: Ruleset) -> None:
    if call.integer(1) != fcntl.F_SETOWN:
        raise failure(errno.EPERM)
    _proceed_if_own(call.integer(2))


def _refuse(number: int, _call: Call, _: Ruleset) -> None:
    raise failure(number)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys((*_SCHEDULING, *_SIGNALLING), _first_argument),
    "setpriority": partial(_priority, os.PRIO_PROCESS),
    "ioprio_set": partial(_priority, _IOPRIO_WHO_PROCESS),
    "fcntl": _set_owner,
    # These name the process in memory or by a descriptor, either of which could be swapped after a check.
    "ioctl": partial(_refuse, errno.EPERM),
    "pidfd_send_signal": partial(_refuse, errno.ENOSYS),
}
