"""Runs git on a repository that Remit did not write: in the sandbox, with no network and no secrets."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from remit.model.access.permissions import Limits, Permissions
from remit.model.confinement import Confinement
from remit.model.limits import KIB
from remit.model.request import Authority
from remit.repository.git import BASE_ENV, ISOLATED_ENV, GitFailed, StopCheck
from remit.runfiles.folders import open_folder_nofollow, open_nofollow
from remit.runfiles.scratch import remove_tree
from remit.sandbox.access_recorder import AccessRecorder, TrapState
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.port import Sandbox
from remit.sandbox.process import CommandSpec, run_process
from remit.sandbox.processes.resource_monitor import ResourceMonitor
from remit.sandbox.processes.stop_signal import StopSignal

_LFS_ENV = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "filter.lfs.process",
    "GIT_CONFIG_VALUE_0": "git-lfs filter-process",
}


@dataclass(frozen=True)
class SandboxedGit:
    """Runs shell scripts that call git, confined to a scratch folder and the paths that they are given."""

    sandbox: Sandbox | None
    """The sandbox to use, or None for an unconfined run."""
    authority: Authority
    limits: Limits
    remit_home: str
    scratch: str

    def run(
        self,
        script: str,
        arguments: Sequence[str],
        sink: Callable[[bytes], None],
        stop_signal: StopSignal,
        check: StopCheck,
        *,
        read: tuple[str, ...] = (),
        stdin: bytes = b"",
    ) -> str:
        """Run a script, send its output to `sink`, and return the start of its stderr. Neither can be trusted.

        `read` is the paths that it may read. Raises GitFailed if it exits with an error.
        """
        folder = tempfile.mkdtemp(prefix="git-", dir=self.scratch)
        authority = replace(self.authority, permissions=Permissions(read=read))
        confinement = Confinement(authority, folder, self.remit_home, (self.scratch,))
        # Within the scratch folder there is no refusal to name, and watching would halve git's speed.
        recorder = (
            AccessRecorder(PathRules(confinement), traps=TrapState(is_watched=bool(read))) if self.sandbox else None
        )
        environment = ISOLATED_ENV | BASE_ENV | {"PATH": authority.path, "TMPDIR": folder}
        if shutil.which("git-lfs", path=authority.path):  # or an LFS file would be taken for a change to its pointer
            environment |= _LFS_ENV
        argv = ("/bin/sh", "-ec", f"exec 2>stderr\n{script}", "sh", *arguments)
        command = CommandSpec(argv, environment, folder, stdin, self.limits.processes)
        monitor = ResourceMonitor(replace(self.limits, temp=None), ())

        def check_resources() -> None:
            monitor.check()

        result = run_process(
            command, sink, stop_signal, sandbox=self.sandbox, recorder=recorder, on_tick=check_resources
        )
        stderr = _read_stderr(folder)
        remove_tree(folder)  # or it would count towards the run's temporary files
        check()
        if result.code != 0:
            raise GitFailed(stderr, result.code)
        return stderr


def _read_stderr(path: str) -> str:
    try:
        with (
            open_folder_nofollow(path) as folder,
            open("stderr", "rb", opener=lambda name, flags: open_nofollow(folder, name, flags)) as file,
        ):
            return (file.read(2 * KIB) or b"").decode(errors="replace")
    except OSError:
        return ""
