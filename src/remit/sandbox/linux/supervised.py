"""Starts a program under Landlock and seccomp, in any namespaces, with a supervisor to answer its trapped calls."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import ctypes
import errno
import os
import signal
import socket
import subprocess
from collections.abc import Callable
from contextlib import ExitStack, suppress

from py_landlock import RulesetFd, restrict_self

from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.linux.namespaces import Namespaces
from remit.sandbox.linux.ruleset import DEVICE_RIGHTS, Ruleset
from remit.sandbox.linux.seccomp import NEW_LISTENER, denials, syscall_number
from remit.sandbox.linux.supervisor.loop import Supervisor
from remit.sandbox.linux.supervisor.traps import TrapSet, compile_traps
from remit.sandbox.port import LISTENER_TAKEN
from remit.sandbox.processes import libc, tree
from remit.sandbox.processes.child import Child, Launch, spawn
from remit.sandbox.processes.rlimits import set_backstops

NEEDS = (
    "it needs Linux 5.14 or later; seccomp user notification, which nothing else may be using on Remit; and "
    "kernel.yama.ptrace_scope at 0 or 1"
)

_SECCOMP, _SET_MODE_FILTER, _WAIT_KILLABLE = syscall_number("seccomp"), 1, 32
_INSTRUCTION_BYTES = 8
_PID_FOLLOWS = b"\0"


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
            return self._load_with_listener()
        except OSError as error:
            raise OSError(LISTENER_TAKEN) if error.errno == errno.EBUSY else error from None

    def _load_with_listener(self) -> int:
        try:
            return self.load(NEW_LISTENER | _WAIT_KILLABLE)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
        return self.load(NEW_LISTENER)  # before Linux 5.19


class Supervised(Child):
    def __init__(self, pid: int, supervisor: Supervisor, namespaces: Namespaces | None, cleanup: ExitStack) -> None:
        super().__init__(pid)
        self.is_wrapper = namespaces is not None and namespaces.has_own_pids
        self._supervisor, self._namespaces, self._cleanup = supervisor, namespaces, cleanup

    def confirm(self) -> None:
        if fault := self._supervisor.fault:
            raise fault

    def hold_wrappers(self) -> set[int]:
        return {each.pid for each in tree.descendants() if self._namespaces and each.group == self._namespaces.pid}

    def release(self) -> None:
        if self._namespaces:
            self._namespaces.release()

    def close(self) -> None:
        self._cleanup.close()


def start_supervised(launch: Launch, witness: AccessRecorder, ruleset: Ruleset, bwrap: str | None) -> Supervised:
    """Raises OSError or LandlockError if the sandbox cannot be set up."""
    with ExitStack() as cleanup, ExitStack() as at_start:
        namespaces = Namespaces(bwrap, ruleset, launch.env) if bwrap else None
        if namespaces:
            cleanup.callback(namespaces.close)
        traps = Filter(compile_traps(TrapSet.of(ruleset, witness)))
        denied = Filter(denials(any_host=witness.permissions.any_host, namespaces=bool(namespaces)))
        at_start.callback(os.close, rules := ruleset.create())
        if namespaces:
            namespaces.wait_until_ready()
        line, for_listener = socket.socketpair()
        at_start.enter_context(for_listener)
        try:
            supervisor = Supervisor(line, witness, launch.loopback, ruleset, namespaces)
        except RuntimeError as error:
            line.close()
            raise OSError(f"its supervisor did not start ({error})") from None
        cleanup.callback(supervisor.close)

        def prepare(tell_pid: Callable[[int], object]) -> None:
            set_backstops(os.getpid(), launch.processes)
            if namespaces:
                namespaces.enter(launch, tell_pid)
                ruleset.allow(rules, "/dev/pts", DEVICE_RIGHTS)
            ruleset.allow_proc(rules)
            listener = _confine(rules, traps, denied)
            for_listener.sendmsg([b" "], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, bytes(ctypes.c_int(listener)))])

        return Supervised(_spawn_by_fork(launch, prepare), supervisor, namespaces, cleanup.pop_all())


def _spawn_by_fork(launch: Launch, prepare: Callable[[Callable[[int], object]], None]) -> int:
    """`prepare` runs between fork and exec, so it takes no lock. It may hand on to another process, and tell its id."""

    def in_fork() -> None:
        try:
            _withhold_descriptors()
            prepare(lambda pid: os.write(writer, _PID_FOLLOWS + b"%d\n" % pid))
        except Exception as error:
            os.write(writer, f"{error}\n".encode())
            raise

    reader, writer = os.pipe()
    with open(reader, "rb") as said:
        try:
            pid = spawn(launch, keep=None, prepare=in_fork)
        except subprocess.SubprocessError:
            pid = None
        finally:
            os.close(writer)
        lines = said.read().splitlines()
    if pid is None:
        complaint = b" ".join(line for line in lines if not line.startswith(_PID_FOLLOWS))
        raise OSError(complaint.decode() or "no reason was given")
    if not lines:
        return pid
    os.waitpid(pid, 0)
    return int(lines[0].removeprefix(_PID_FOLLOWS))


def _confine(rules: RulesetFd, traps: Filter, denied: Filter) -> int:
    # With this set, no program can get back the capabilities that are dropped, not even for root.
    libc.prctl(libc.PR_SET_NO_NEW_PRIVS, 1)
    with suppress(OSError):  # at the first unknown capability, or at once without CAP_SETPCAP
        for capability in range(64):
            libc.prctl(libc.PR_CAPBSET_DROP, capability)
    libc.drop_capabilities()
    libc.prctl(libc.PR_SET_PDEATHSIG, signal.SIGKILL)
    restrict_self(rules, None)
    listener = traps.listen()
    denied.load()
    return listener


def _withhold_descriptors() -> None:
    """Popen would do this under the filter, where some Pythons open a folder for it."""
    for descriptor in {*map(int, os.listdir("/proc/self/fd"))} - {0, 1, 2}:
        with suppress(OSError):  # the listing's own is closed by now
            os.set_inheritable(descriptor, False)
