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
from remit.sandbox.linux.ruleset import DEVICE_RIGHTS, LandlockRuleset
from remit.sandbox.linux.seccomp import NEW_LISTENER, compile_deny_filter, syscall_number
from remit.sandbox.linux.supervisor.loop import Supervisor
from remit.sandbox.linux.supervisor.traps import TrapSet, compile_traps
from remit.sandbox.port import LISTENER_TAKEN
from remit.sandbox.processes import libc, tree
from remit.sandbox.processes.child import ChildProcess, Launch, spawn
from remit.sandbox.processes.rlimits import set_kernel_limits

REQUIREMENTS = (
    "it needs Linux 5.14 or later; seccomp user notification, which nothing else may be using on Remit; and "
    "kernel.yama.ptrace_scope at 0 or 1"
)

_SECCOMP, _SET_MODE_FILTER, _WAIT_KILLABLE = syscall_number("seccomp"), 1, 32
_INSTRUCTION_BYTES = 8
_PID_PREFIX = b"\0"
"""Starts a line from the fork that gives a process id. Any other line is an error message."""


class SeccompFilter(ctypes.Structure):
    """A compiled BPF program, as the kernel's `struct sock_fprog`."""

    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))

    def __init__(self, compiled: bytes) -> None:
        super().__init__(len(compiled) // _INSTRUCTION_BYTES, compiled)

    def load(self, flags: int = 0) -> int:
        """Apply the filter to the calling thread and its future children."""
        libc.prctl(libc.PR_SET_NO_NEW_PRIVS, 1)
        return libc.call("syscall", _SECCOMP, _SET_MODE_FILTER, flags, ctypes.byref(self))

    def load_with_listener(self) -> int:
        """Apply the filter, and return the listener: the descriptor on which a supervisor receives trapped calls."""
        try:
            return self._load_killable()
        except OSError as error:
            raise OSError(LISTENER_TAKEN) if error.errno == errno.EBUSY else error from None

    def _load_killable(self) -> int:
        """Load the filter, if possible so that only a fatal signal interrupts a call that is being handled."""
        try:
            return self.load(NEW_LISTENER | _WAIT_KILLABLE)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
        return self.load(NEW_LISTENER)  # before Linux 5.19


class SupervisedProcess(ChildProcess):
    """A command that runs under Landlock, with its supervisor and any namespaces."""

    def __init__(self, pid: int, supervisor: Supervisor, namespaces: Namespaces | None, cleanup: ExitStack) -> None:
        super().__init__(pid)
        self.is_wrapper = namespaces is not None and namespaces.has_own_pids
        self._supervisor, self._namespaces, self._cleanup = supervisor, namespaces, cleanup

    def raise_if_sandbox_failed(self) -> None:
        if error := self._supervisor.error:
            raise error

    def exempt_wrappers(self) -> set[int]:
        return {
            process.pid for process in tree.descendants() if self._namespaces and process.group == self._namespaces.pid
        }

    def release_wrappers(self) -> None:
        if self._namespaces:
            self._namespaces.release()

    def close(self) -> None:
        self._cleanup.close()


def start_supervised(
    launch: Launch, recorder: AccessRecorder, ruleset: LandlockRuleset, bwrap: str | None
) -> SupervisedProcess:
    """Start a confined program and its supervisor. Raises OSError or LandlockError if the sandbox cannot be set up."""
    with ExitStack() as cleanup, ExitStack() as until_started:
        namespaces = Namespaces(bwrap, ruleset, launch.env) if bwrap else None
        if namespaces:
            cleanup.callback(namespaces.close)
        trap_filter = SeccompFilter(compile_traps(TrapSet.for_run(ruleset, recorder)))
        deny_filter = SeccompFilter(
            compile_deny_filter(any_host=recorder.permissions.any_host, namespaces=bool(namespaces))
        )
        until_started.callback(os.close, ruleset_fd := ruleset.create())
        if namespaces:
            namespaces.wait_until_ready()
        supervisor_end, child_end = socket.socketpair()
        until_started.enter_context(child_end)
        try:
            supervisor = Supervisor(supervisor_end, recorder, launch.loopback, ruleset, namespaces)
        except RuntimeError as error:
            supervisor_end.close()
            raise OSError(f"its supervisor did not start ({error})") from None
        cleanup.callback(supervisor.close)

        def confine_child(report_pid: Callable[[int], object]) -> None:
            set_kernel_limits(os.getpid(), launch.process_limit)
            if namespaces:
                namespaces.enter(launch, report_pid)
                ruleset.allow(ruleset_fd, "/dev/pts", DEVICE_RIGHTS)
            ruleset.allow_proc(ruleset_fd)
            listener = _confine_self(ruleset_fd, trap_filter, deny_filter)
            child_end.sendmsg([b" "], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, bytes(ctypes.c_int(listener)))])

        return SupervisedProcess(_spawn_by_fork(launch, confine_child), supervisor, namespaces, cleanup.pop_all())


def _spawn_by_fork(launch: Launch, before_exec: Callable[[Callable[[int], object]], None]) -> int:
    """Start a program, with `before_exec` run between fork and exec, and return the program's process id.

    `before_exec` must take no lock. It may continue in another process, whose id it passes to the function it is given.
    """

    def in_fork() -> None:
        try:
            _set_close_on_exec()
            before_exec(lambda pid: os.write(writer, _PID_PREFIX + b"%d\n" % pid))
        except Exception as error:
            os.write(writer, f"{error}\n".encode())
            raise

    reader, writer = os.pipe()
    with open(reader, "rb") as reports:
        try:
            pid = spawn(launch, pass_fds=None, before_exec=in_fork)
        except subprocess.SubprocessError:
            pid = None
        finally:
            os.close(writer)
        lines = reports.read().splitlines()
    if pid is None:
        message = b" ".join(line for line in lines if not line.startswith(_PID_PREFIX))
        raise OSError(message.decode() or "no reason was given")
    if not lines:
        return pid
    os.waitpid(pid, 0)
    return int(lines[0].removeprefix(_PID_PREFIX))


def _confine_self(ruleset_fd: RulesetFd, trap_filter: SeccompFilter, deny_filter: SeccompFilter) -> int:
    """Drop this process's capabilities, apply Landlock and both filters to it, and return the seccomp listener."""
    # With this set, no program can get back the capabilities that are dropped, not even for root.
    libc.prctl(libc.PR_SET_NO_NEW_PRIVS, 1)
    with suppress(OSError):  # at the first unknown capability, or at once without CAP_SETPCAP
        for capability in range(64):
            libc.prctl(libc.PR_CAPBSET_DROP, capability)
    libc.drop_capabilities()
    libc.prctl(libc.PR_SET_PDEATHSIG, signal.SIGKILL)
    restrict_self(ruleset_fd, None)
    listener = trap_filter.load_with_listener()
    deny_filter.load()
    return listener


def _set_close_on_exec() -> None:
    """Keep every descriptor but the standard streams from the program.

    Popen would do this under the filter, and some Pythons open a folder for it, which would be trapped.
    """
    for descriptor in {*map(int, os.listdir("/proc/self/fd"))} - {0, 1, 2}:
        with suppress(OSError):  # the listing's own is closed by now
            os.set_inheritable(descriptor, False)
