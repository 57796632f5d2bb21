"""Starts a program under Landlock and seccomp, in any namespaces, with a supervisor to answer its trapped calls."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
from contextlib import ExitStack, closing
from operator import methodcaller

from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.linux.launcher.client import Launcher
from remit.sandbox.linux.launcher.plan import NEW_PIDS, Mount, StartPlan
from remit.sandbox.linux.mounts import plan_mounts, prepare_mounts
from remit.sandbox.linux.namespaces import Namespaces, choose_namespaces, first_process_id, host_process_ids
from remit.sandbox.linux.ruleset import LandlockRuleset
from remit.sandbox.linux.seccomp import compile_deny_filter
from remit.sandbox.linux.supervisor.loop import Supervisor
from remit.sandbox.linux.supervisor.traps import TrapSet, compile_traps
from remit.sandbox.processes.child import ChildProcess, Launch
from remit.sandbox.processes.rlimits import set_kernel_limits

REQUIREMENTS = (
    "it needs Linux 5.14 or later; seccomp user notification, which nothing else may be using on Remit; and "
    "kernel.yama.ptrace_scope at 0 or 1"
)


class SupervisedProcess(ChildProcess):
    """A command that runs under Landlock, with its supervisor and any namespaces."""

    def __init__(self, pid: int, supervisor: Supervisor, cleanup: ExitStack, *, has_own_pids: bool) -> None:
        """With `has_own_pids`, `pid` is process 1 of the run's namespace, which exits as the command does."""
        super().__init__(pid)
        self.is_wrapper, self._supervisor, self._cleanup = has_own_pids, supervisor, cleanup

    def raise_if_sandbox_failed(self) -> None:
        if error := self._supervisor.error:
            raise error

    def close(self) -> None:
        self._cleanup.close()


def start_supervised(
    launch: Launch, recorder: AccessRecorder, ruleset: LandlockRuleset, launcher: Launcher
) -> SupervisedProcess:
    """Start a confined program and its supervisor. Raises OSError or LandlockError if the sandbox cannot be set up."""
    kinds = choose_namespaces(recorder.permissions) if ruleset.has_mounts else 0
    with ExitStack() as cleanup, closing(launcher.fork(kinds)) as command:
        set_kernel_limits(command.pid, launch.process_limit)
        namespaces, mounts = None, []
        if kinds:
            mount_kinds = plan_mounts(ruleset)
            mounts = prepare_mounts(ruleset.path_rules.view, mount_kinds)
            namespaces = Namespaces(command.pid, kinds, launcher.user_namespace, list(mount_kinds))
            cleanup.callback(namespaces.close)
        first_pid = first_process_id(host_process_ids(), command.pid) if kinds & NEW_PIDS else 0
        plan = _plan_start(launch, recorder, ruleset, mounts, first_pid)
        ruleset_fd = ruleset.create()
        try:
            listener = command.confine(launch, plan, ruleset_fd)
        finally:
            os.close(ruleset_fd)
        try:
            supervisor = Supervisor(listener, recorder, launch.loopback, ruleset, namespaces)
        except RuntimeError as error:
            os.close(listener)
            raise OSError(f"its supervisor did not start ({error})") from None
        cleanup.callback(supervisor.close)
        command.wait_for_exec(launch)
        return SupervisedProcess(command.pid, supervisor, cleanup.pop_all(), has_own_pids=bool(kinds & NEW_PIDS))


def _plan_start(
    launch: Launch, recorder: AccessRecorder, ruleset: LandlockRuleset, mounts: list[Mount], first_pid: int
) -> StartPlan:
    encode = methodcaller("encode", sys.getfilesystemencoding(), sys.getfilesystemencodeerrors())  # a quick fsencode
    traps = compile_traps(TrapSet.for_run(ruleset, recorder))
    return StartPlan(
        encode(launch.program),
        [encode(word) for word in launch.argv],
        {encode(name): encode(value) for name, value in launch.env.items()},
        encode(launch.cwd),
        ruleset.path_rules.confinement.authority.umask,
        mounts,
        first_pid,
        ruleset.list_late_rules(),
        (traps, compile_deny_filter(any_host=recorder.permissions.any_host, namespaces=ruleset.has_mounts)),
    )
