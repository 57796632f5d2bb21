"""Two ways to start a program under a filter whose trapped calls a supervisor answers."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import ctypes
import errno
import os
import signal
import socket
import subprocess
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import SimpleQueue

from remit.sandbox import libc
from remit.sandbox.child import Child, Launch, spawn
from remit.sandbox.filters import NEW_LISTENER, syscall_number
from remit.sandbox.supervisor.loop import Supervisor

NEEDS = (
    "it needs Linux 5.14 or later; seccomp user notification, which nothing else may be using on Remit; and "
    "kernel.yama.ptrace_scope at 0 or 1"
)

_SECCOMP, _SET_MODE_FILTER, _WAIT_KILLABLE = syscall_number("seccomp"), 1, 32
_INSTRUCTION_BYTES = 8


class Filter(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))

    def __init__(self, compiled: bytes) -> None:
        super().__init__(len(compiled) // _INSTRUCTION_BYTES, compiled)

    def load(self, flags: int = 0) -> int:
        """For the calling thread and its children."""
        libc.prctl(libc.PR_SET_NO_NEW_PRIVS, 1)
        return libc.call("syscall", _SECCOMP, _SET_MODE_FILTER, flags, ctypes.byref(self))

    def listen(self) -> int:
        try:
            return self.load(NEW_LISTENER | _WAIT_KILLABLE)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
        return self.load(NEW_LISTENER)  # before Linux 5.19


class Supervised(Child):
    def __init__(self, pid: int, listener: int, supervise: Callable[[int], Supervisor]) -> None:
        super().__init__(pid)
        try:
            self._supervisor = supervise(listener)
        except (OSError, RuntimeError) as error:
            os.killpg(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            raise OSError(f"its supervisor did not start ({error})") from None

    def close(self) -> None:
        self._supervisor.close()


def spawn_by_fork(launch: Launch, confine: Callable[[], int]) -> tuple[int, int]:
    """The process and its listener, which `confine` gives. That runs between fork and exec, so it takes no lock."""

    def prepare() -> None:
        try:
            _withhold_descriptors()
            theirs.sendmsg([b" "], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, bytes(ctypes.c_int(confine())))])
        except Exception as error:
            theirs.send(str(error).encode())
            raise

    ours, theirs = socket.socketpair()
    with ours, theirs:
        try:
            pid = spawn(launch, keep=None, prepare=prepare)
        except subprocess.SubprocessError:
            theirs.close()
            raise OSError(ours.recv(1000).decode().strip() or "no reason was given") from None
        return pid, socket.recv_fds(ours, 1, 1)[1][0]


def _withhold_descriptors() -> None:
    """Popen would do this under the filter, where some Pythons open a folder for it, and nobody yet answers."""
    for descriptor in {*map(int, os.listdir("/proc/self/fd"))} - {0, 1, 2}:
        with suppress(OSError):  # the listing's own is closed by now
            os.set_inheritable(descriptor, False)


def spawn_by_thread(
    prepare: Callable[[], Launch], traps: Filter, keep: Sequence[int], released: threading.Event
) -> tuple[int, int]:
    """The process and its listener, at half the cost of a fork: a thread takes on the filter and passes it down.

    The thread stays until it is released, since a signal on the death of a parent follows the thread that was one.
    """
    result: SimpleQueue[tuple[int, int] | Exception] = SimpleQueue()

    def start() -> None:
        listener = None
        try:
            launch = prepare()
            listener = traps.listen()
            result.put((spawn(launch, keep=keep), listener))
        except Exception as error:
            if listener is not None:
                os.close(listener)
            result.put(error)
        else:
            released.wait()

    threading.Thread(target=start, name="parent", daemon=True).start()
    if isinstance(started := result.get(), Exception):
        raise started
    return started
