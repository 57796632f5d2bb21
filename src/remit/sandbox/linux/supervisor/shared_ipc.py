"""System V memory, semaphores and queues for a run with no namespaces. It can use only those that it has made."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
from contextlib import suppress

from remit.sandbox.linux.seccomp import by_number, syscall_number
from remit.sandbox.linux.supervisor.call import Call, Proceed, failure
from remit.sandbox.processes import libc

CALLS = ("shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl", "msgget", "msgsnd", "msgrcv", "msgctl")
BY_NUMBER = by_number({name: name for name in CALLS})

_IPC_CREAT, _IPC_EXCL, _IPC_RMID = 0o1000, 0o2000, 0
_COMMAND_AT = {"shmctl": 1, "msgctl": 1, "semctl": 2}
_BY_INDEX = {"shmctl": (13, 15), "msgctl": (11, 13), "semctl": (18, 20)}
"""These commands take a place in the kernel's table, and not an id."""


class SharedIpc:
    def __init__(self) -> None:
        self._keys: dict[tuple[str, int], int] = {}
        """The key of each that the run has made, by its kind and id."""

    def handle(self, call: Call) -> int:
        name = BY_NUMBER[call.number]
        kind, first = name[:3], call.integer(0)
        if not name.endswith("get"):
            command = call.integer(_COMMAND_AT[name]) & 0xFF if name in _COMMAND_AT else None
            if (kind, first) not in self._keys or command in _BY_INDEX.get(name, ()):
                raise failure(errno.EPERM)
            if command == _IPC_RMID:
                del self._keys[kind, first]
            raise Proceed
        *rest, flags = call.arguments[1 : 2 if kind == "msg" else 3]
        if first and any((its, key) == (kind, first) for (its, _), key in self._keys.items()):
            raise Proceed
        if first and not flags & _IPC_CREAT:
            libc.call("syscall", call.number, first, *rest, 0)  # so that one which is absent is said to be
            raise failure(errno.EACCES)
        made = libc.call("syscall", call.number, first, *rest, flags | _IPC_EXCL)
        self._keys[kind, made] = first
        return made

    def close(self) -> None:
        """They end with the command, as in a namespace."""
        for kind, each in self._keys:
            with suppress(OSError):
                libc.call("syscall", syscall_number(f"{kind}ctl"), each, _IPC_RMID, _IPC_RMID, 0)
