"""Limits a run with no IPC namespace to the System V shared memory, semaphores and queues that it has created."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
from contextlib import suppress

from remit.sandbox.linux.seccomp import key_by_syscall_number, syscall_number
from remit.sandbox.linux.supervisor.call import ContinueInKernel, TrappedCall, os_error
from remit.sandbox.processes import libc

SYSCALLS = (
    "shmget",
    "shmat",
    "shmctl",
    "semget",
    "semop",
    "semtimedop",
    "semctl",
    "msgget",
    "msgsnd",
    "msgrcv",
    "msgctl",
)
NAMES_BY_NUMBER = key_by_syscall_number({name: name for name in SYSCALLS})

_IPC_CREAT, _IPC_EXCL, _IPC_RMID = 0o1000, 0o2000, 0
_COMMAND_INDEX = {"shmctl": 1, "msgctl": 1, "semctl": 2}
_TABLE_INDEX_COMMANDS = {"shmctl": (13, 15), "msgctl": (11, 13), "semctl": (18, 20)}
"""These commands, such as SHM_STAT, take an index into the kernel's table and not an id."""


class SysVIpcHandler:
    """Handles a command's System V IPC calls, and remembers the objects that it creates."""

    def __init__(self) -> None:
        self._keys: dict[tuple[str, int], int] = {}
        """The key of each object that the run has created, by its kind (shm, sem or msg) and id."""

    def handle(self, call: TrappedCall) -> int:
        """Create a new object for the run, let a call on one of its own continue, and fail any other."""
        name = NAMES_BY_NUMBER[call.number]
        kind, key_or_id = name[:3], call.int_argument(0)
        if not name.endswith("get"):
            command = call.int_argument(_COMMAND_INDEX[name]) & 0xFF if name in _COMMAND_INDEX else None
            if (kind, key_or_id) not in self._keys or command in _TABLE_INDEX_COMMANDS.get(name, ()):
                raise os_error(errno.EPERM)
            if command == _IPC_RMID:
                del self._keys[kind, key_or_id]
            raise ContinueInKernel
        *rest, flags = call.arguments[1 : 2 if kind == "msg" else 3]
        if key_or_id and any((its_kind, key) == (kind, key_or_id) for (its_kind, _), key in self._keys.items()):
            raise ContinueInKernel
        if key_or_id and not flags & _IPC_CREAT:
            libc.call("syscall", call.number, key_or_id, *rest, 0)  # raises ENOENT if there is no such object
            raise os_error(errno.EACCES)
        created = libc.call("syscall", call.number, key_or_id, *rest, flags | _IPC_EXCL)
        self._keys[kind, created] = key_or_id
        return created

    def close(self) -> None:
        """Remove the run's objects, as the end of an IPC namespace would."""
        for kind, object_id in self._keys:
            with suppress(OSError):
                libc.call("syscall", syscall_number(f"{kind}ctl"), object_id, _IPC_RMID, _IPC_RMID, 0)
