"""The sandbox itself: what it refuses to take on, what it admits to, and starting a command in it."""

import errno
import os
import sys
from contextlib import ExitStack, suppress

from remit.model.access.permissions import can_be_made, is_pattern
from remit.model.confinement import Confinement
from remit.model.outcome import AttemptEnded, Reason
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.paths import spelling_on_disk
from remit.sandbox.port import SandboxUnavailable, takes_no_new_entries
from remit.sandbox.processes.child import Child, Launch, NotRunnable
from remit.sandbox.srt.rules import Rules, cannot_grant
from remit.sandbox.srt.runtime import Runtime
from remit.sandbox.srt.trial import why_broken
from remit.sandbox.srt.wrapped import ProxyListener

if sys.platform == "linux":
    from remit.sandbox.srt.linux import Linux as System
else:
    from remit.sandbox.srt.macos import MacOS as System

UNSEEN = (
    "srt does not tell Remit what it refuses. Only hosts asked of the proxy, and paths that a command names in an "
    "error, are listed."
)


def working_srt() -> "Srt":
    if problem := why_broken(sandbox := Srt(Runtime.find())):
        raise SandboxUnavailable(f"sandbox-runtime does not work here ({problem}).")
    return sandbox


class Srt:
    name = "srt"
    blind_spot: str | None = UNSEEN
    has_own_temp = False
    has_own_shared_memory = System.has_own_shared_memory

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._system = System(runtime)

    def check(self, confinement: Confinement) -> None:
        with suppress(AttemptEnded):  # a path that has become a link, which review and the run both report
            self._rules(reach := PathRules(confinement))
            _folders_to_make(reach)

    def caveats(self, reach: PathRules) -> list[str]:
        rules, permissions = self._rules(reach), reach.confinement.authority.permissions
        caveats = [*self._system.caveats, UNSEEN]
        if permissions.network:
            caveats.append(
                "Only programs that use HTTP_PROXY or HTTPS_PROXY reach the network, as curl, git and pip do. "
                "Others, such as ssh and psql, reach nothing, and nothing can connect to the run."
            )
        if permissions.write and "shell" in (permissions.tools or ()):
            caveats.append("Undo covers the agent's file tools, but not what its commands change.")
        if rules.split:
            caveats.append(takes_no_new_entries(" or ".join(rules.split)))
        for path in _folders_to_make(reach):
            caveats.append(f"{path} will be made as a folder. If it is to be a file, create it first.")
        if rules.left_out:
            names = ", ".join(map(ascii, rules.left_out[:5])) + (" and more" if rules.left_out[5:] else "")
            caveats.append(f"srt cannot make a rule for {names}, so a run cannot change that.")
        return caveats

    def start(self, launch: Launch, witness: AccessRecorder) -> Child:
        try:
            rules = self._rules(witness.reach)
            with ExitStack() as cleanup:
                return self._system.start(launch, rules, ProxyListener(witness, cleanup), cleanup)
        except (SandboxUnavailable, OSError, NotRunnable) as error:
            if isinstance(error, NotRunnable) and error.number == errno.E2BIG:
                raise
            raise AttemptEnded(Reason.SANDBOX_UNAVAILABLE, f"srt could not be started: {error}") from None

    def _rules(self, reach: PathRules) -> Rules:
        _require_no_watching(reach.confinement)
        reach.require_unswapped()
        permissions = reach.confinement.authority.permissions
        # Rules go by spelling, and a Mac's disk ignores letter case: ~/library would not be seen to hold ~/Library.
        for path in (
            reach.confinement.workspace,
            *permissions.read,
            *permissions.write,
            reach.remit_home,
            *reach.homes,
        ):
            if os.path.exists(path) and (spelling := spelling_on_disk(path)) != path:
                raise SandboxUnavailable(f"srt needs {path} spelt as it is on the disk: {spelling}.")
        self._system.check(rules := Rules(reach, self._runtime.code))
        return rules


def _folders_to_make(reach: PathRules) -> list[str]:
    """The write paths that a run's start will make. Raises SandboxUnavailable for one that only the run could."""
    missing = sorted(filter(reach.is_granted_by_name, reach.missing))
    for path in missing:
        if not can_be_made(path):
            raise cannot_grant(f"{path} while it does not exist", "Create it first, or grant its folder")
    return missing


def _require_no_watching(confinement: Confinement) -> None:
    """These promises rest on Remit seeing each call of the run's, which it cannot through srt."""
    permissions = confinement.authority.permissions
    if confinement.has_coding_agent:
        raise SandboxUnavailable(
            "srt cannot confine a coding agent, as it has no way to let one reach only Remit's gateway. Use the "
            "built-in agent, or bubblewrap or Landlock on Linux, or give the task `permissions: {unconfined: true}`."
        )
    for pattern in filter(is_pattern, (*permissions.read, *permissions.write)):
        raise cannot_grant(f"the pattern {pattern}", "Create what it needs and grant that by name, or grant the folder")
    if permissions.listen:
        raise cannot_grant("a port to listen on", "Leave out `listen`")
    if permissions.processes:
        raise cannot_grant("the sight of other processes", "Leave out `processes`")
    if permissions.write and "shell" in (permissions.tools or ()) and not permissions.delete:
        raise SandboxUnavailable(
            "srt cannot keep an agent's commands from deleting files in its write paths. Give the task "
            "`permissions: {delete: true}`, or list its `tools` without `shell`."
        )
