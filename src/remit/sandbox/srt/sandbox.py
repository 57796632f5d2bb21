"""The srt sandbox: rejects the grants that it cannot enforce, lists its caveats for review, and starts commands."""

import errno
import os
import sys
from contextlib import ExitStack, suppress

from remit.model.access.permissions import can_be_created, is_pattern
from remit.model.confinement import Confinement
from remit.model.outcome import AttemptEnded, Reason
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.paths import spelling_on_disk
from remit.sandbox.port import SandboxUnavailable, no_new_entries_caveat
from remit.sandbox.processes.child import ChildProcess, Launch, NotRunnable
from remit.sandbox.srt.probe import probe_srt
from remit.sandbox.srt.rules import SrtRules, cannot_grant_error
from remit.sandbox.srt.runtime import SrtRuntime
from remit.sandbox.srt.wrapped import ProxyListener

if sys.platform == "linux":
    from remit.sandbox.srt.linux import LinuxBackend as Backend
else:
    from remit.sandbox.srt.macos import MacOSBackend as Backend

BLIND_SPOT = (
    "srt does not tell Remit what it refuses. Only hosts asked of the proxy, and paths that a command names in an "
    "error, are listed."
)


def load_srt() -> "SrtSandbox":
    """Return the sandbox once it has passed its probe. Raises SandboxUnavailable."""
    if problem := probe_srt(sandbox := SrtSandbox(SrtRuntime.find())):
        raise SandboxUnavailable(f"sandbox-runtime does not work here ({problem}).")
    return sandbox


class SrtSandbox:
    """Implements `port.Sandbox` with sandbox-runtime."""

    name = "srt"
    blind_spot: str | None = BLIND_SPOT
    has_own_temp = False
    has_own_shared_memory = Backend.has_own_shared_memory

    def __init__(self, runtime: SrtRuntime) -> None:
        self._runtime = runtime
        self._backend = Backend(runtime)

    def check(self, confinement: Confinement) -> None:
        with suppress(AttemptEnded):  # a path that has become a link, which review and the run both report
            self._build_rules(path_rules := PathRules(confinement))
            _folders_to_make(path_rules)

    def caveats(self, path_rules: PathRules) -> list[str]:
        rules, permissions = self._build_rules(path_rules), path_rules.confinement.authority.permissions
        caveats = [*self._backend.caveats, BLIND_SPOT]
        if permissions.network:
            caveats.append(
                "Only programs that use HTTP_PROXY or HTTPS_PROXY reach the network, as curl, git and pip do. "
                "Others, such as ssh and psql, reach nothing, and nothing can connect to the run."
            )
        if permissions.write and path_rules.confinement.has_coding_agent:
            caveats.append("What the agent changes in its write paths is not listed, and cannot be undone.")
        elif permissions.write and "shell" in (permissions.tools or ()):
            caveats.append("Undo covers the agent's file tools, but not what its commands change.")
        if permissions.write:
            caveats.append(
                "A script that goes on after a refusal can still remove or overwrite files in its write paths, as "
                "after a copy that failed. Have it stop at the first error, with `set -e`."
            )
        if rules.split:
            caveats.append(no_new_entries_caveat(" or ".join(rules.split)))
        for path in _folders_to_make(path_rules):
            caveats.append(f"{path} will be made as a folder. If it is to be a file, create it first.")
        if rules.left_out:
            names = ", ".join(map(ascii, rules.left_out[:5])) + (" and more" if rules.left_out[5:] else "")
            caveats.append(f"srt cannot make a rule for {names}, so a run cannot change that.")
        return caveats

    def start(self, launch: Launch, recorder: AccessRecorder) -> ChildProcess:
        try:
            rules = self._build_rules(recorder.path_rules)
            with ExitStack() as cleanup:
                return self._backend.start(launch, rules, ProxyListener(recorder, cleanup), cleanup)
        except (SandboxUnavailable, OSError, NotRunnable) as error:
            if isinstance(error, NotRunnable) and error.error_number == errno.E2BIG:
                raise
            raise AttemptEnded(Reason.SANDBOX_UNAVAILABLE, f"srt could not be started: {error}") from None

    def _build_rules(self, path_rules: PathRules) -> SrtRules:
        """Translate the path rules for srt. Raises SandboxUnavailable if it cannot enforce them."""
        _require_no_supervisor(path_rules.confinement)
        path_rules.check_no_symlink_swap()
        permissions = path_rules.confinement.authority.permissions
        # Rules go by spelling, and a Mac's disk ignores letter case: ~/library would not be seen to hold ~/Library.
        for path in (
            path_rules.confinement.workspace,
            *permissions.read,
            *permissions.write,
            path_rules.remit_home,
            *path_rules.homes,
        ):
            if os.path.exists(path) and (spelling := spelling_on_disk(path)) != path:
                raise SandboxUnavailable(f"srt needs {path} spelt as it is on the disk: {spelling}.")
        self._backend.check(rules := SrtRules(path_rules, self._runtime.code_paths))
        return rules


def _folders_to_make(path_rules: PathRules) -> list[str]:
    """Return the missing write paths that will be created as folders when a run starts.

    Raises SandboxUnavailable for one that only the run itself could create.
    """
    missing = sorted(filter(path_rules.is_granted_by_name, path_rules.missing_write_paths))
    for path in missing:
        if not can_be_created(path):
            raise cannot_grant_error(f"{path} while it does not exist", "Create it first, or grant its folder")
    return missing


def _require_no_supervisor(confinement: Confinement) -> None:
    """Raise SandboxUnavailable for a permission that only a supervisor of system calls can enforce, as srt has none."""
    permissions = confinement.authority.permissions
    for pattern in filter(is_pattern, (*permissions.read, *permissions.write)):
        raise cannot_grant_error(
            f"the pattern {pattern}", "Create what it needs and grant that by name, or grant the folder"
        )
    if permissions.listen:
        raise cannot_grant_error("a port to listen on", "Leave out `listen`")
    if permissions.processes:
        raise cannot_grant_error("the sight of other processes", "Leave out `processes`")
    if permissions.write and confinement.has_coding_agent and not permissions.delete:
        raise SandboxUnavailable(
            "srt cannot keep a coding agent from deleting files in its write paths. Give the task "
            "`permissions: {delete: true}`, or a `repository` in place of them."
        )
    if permissions.write and "shell" in (permissions.tools or ()) and not permissions.delete:
        raise SandboxUnavailable(
            "srt cannot keep an agent's commands from deleting files in its write paths. Give the task "
            "`permissions: {delete: true}`, or list its `tools` without `shell`."
        )
