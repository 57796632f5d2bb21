"""Confinement with no namespaces: Landlock for files, seccomp for the rest, and a supervisor for the gaps."""

import ctypes
import os
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress

from py_landlock import LandlockError, RulesetFd, get_abi_version, restrict_self

from remit.model.outcome import AttemptEnded, Reason
from remit.sandbox import libc
from remit.sandbox.child import Child, Launch, spawn
from remit.sandbox.choose import SandboxUnavailable
from remit.sandbox.filters import NEW_LISTENER, denials, syscall_number
from remit.sandbox.probe import why_broken
from remit.sandbox.reach import Access, Reach
from remit.sandbox.ruleset import Ruleset
from remit.sandbox.supervisor.loop import Supervisor, traps

OLDEST_ABI = 2
"""Before it, no file could be moved from one folder to another."""
SIGNAL_SCOPE_ABI = 6

_FIX = "it needs Linux 5.19 or later, with landlock in the lsm= boot parameter"
_SECCOMP, _SET_MODE_FILTER, _WAIT_KILLABLE = syscall_number("seccomp"), 1, 32
_INSTRUCTION_BYTES = 8


def working_landlock(abi: int | None = None) -> "Landlock":
    """With `abi`, use no more than a kernel of that Landlock version would offer."""
    try:
        offered = get_abi_version()
    except LandlockError:
        raise SandboxUnavailable(f"Landlock is not available: {_FIX}.") from None
    if (abi := offered if abi is None else min(abi, offered)) < OLDEST_ABI:
        raise SandboxUnavailable(f"Landlock ABI {abi} is too old to hold a run: {_FIX}.")
    if problem := why_broken(sandbox := Landlock(abi)):
        raise SandboxUnavailable(
            f"Landlock does not work here ({problem}): it needs seccomp user notification, which nothing else may be "
            "using on Remit, and kernel.yama.ptrace_scope at 0 or 1."
        )
    return sandbox


class Landlock:
    name = "landlock"

    def __init__(self, abi: int) -> None:
        self.abi = abi

    def caveats(self, reach: Reach) -> list[str]:
        return [
            f"A program created in {folder}, or in a new folder there, cannot be executed by the command that made "
            "it, and named pipes cannot be created there. Folders that were already there have no such limit."
            for folder, throughout in sorted(Ruleset(reach).split.items())
            if throughout < Access.READ and reach.access(folder) is Access.WRITE
        ]

    def start(self, launch: Launch, reach: Reach) -> Child:
        try:
            return self._start(launch, Ruleset(reach))
        except (LandlockError, OSError) as error:
            raise AttemptEnded(Reason.SANDBOX_UNAVAILABLE, f"Landlock could not be set up: {error}") from None

    def _start(self, launch: Launch, ruleset: Ruleset) -> Child:
        trapped = _Filter(traps(signals=self.abi < SIGNAL_SCOPE_ABI, split=ruleset.falls_short))
        denied = _Filter(denials(network=ruleset.reach.network, namespaces=False))
        with ExitStack() as cleanup:
            rules = ruleset.create(self.abi)
            cleanup.callback(os.close, rules)
            ours, theirs = map(cleanup.enter_context, socket.socketpair())
            parent = os.getpid()
            try:
                pid = spawn(launch, prepare=lambda: _confine(parent, rules, trapped, denied, theirs))
            except subprocess.SubprocessError:
                theirs.close()
                raise OSError(ours.recv(1000).decode().strip() or "no reason was given") from None
            try:
                return _Supervised(pid, Supervisor(socket.recv_fds(ours, 1, 1)[1][0], ruleset))
            except (OSError, IndexError, RuntimeError) as error:
                os.killpg(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
                raise OSError(f"its supervisor did not start ({error})") from None


class _Supervised(Child):
    def __init__(self, pid: int, supervisor: Supervisor) -> None:
        super().__init__(pid)
        self._supervisor = supervisor

    def close(self) -> None:
        self._supervisor.close()


class _Filter(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))

    def __init__(self, compiled: bytes) -> None:
        super().__init__(len(compiled) // _INSTRUCTION_BYTES, compiled)

    def load(self, flags: int = 0) -> int:
        return libc.call("syscall", _SECCOMP, _SET_MODE_FILTER, flags, ctypes.byref(self))


def _confine(parent: int, rules: RulesetFd, trapped: _Filter, denied: _Filter, channel: socket.socket) -> None:
    """Runs between fork and exec, so it imports nothing and takes no lock."""
    try:
        libc.prctl(libc.PR_SET_NO_NEW_PRIVS, 1)
        # Ends at the first unknown capability, or at once without CAP_SETPCAP; no_new_privs then keeps them away.
        with suppress(OSError):
            for capability in range(64):
                libc.prctl(libc.PR_CAPBSET_DROP, capability)
        libc.drop_capabilities()
        libc.prctl(libc.PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(1)
        restrict_self(rules, None)
        listener = trapped.load(NEW_LISTENER | _WAIT_KILLABLE)
        denied.load()
        channel.sendmsg([b" "], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, bytes(ctypes.c_int(listener)))])
    except (LandlockError, OSError) as error:
        channel.send(str(error).encode())
        raise
