"""Where git reads a repository that Remit did not write: in the sandbox, with no network and no secrets."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from remit.model.access.permissions import Limits, Permissions
from remit.model.confinement import Confinement
from remit.model.limits import KIB
from remit.model.request import Authority
from remit.repository.git import NO_SETTINGS, PLAIN, Check, GitFailed
from remit.runfiles.folders import folder_at, open_in
from remit.runfiles.scratch import remove_tree
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.port import Sandbox
from remit.sandbox.process import Command, run_process
from remit.sandbox.processes.resource_monitor import Gauge
from remit.sandbox.processes.stop_signal import StopSignal


@dataclass(frozen=True)
class SandboxedGit:
    sandbox: Sandbox | None
    """None for an unconfined run."""
    authority: Authority
    limits: Limits
    remit_home: str
    scratch: str

    def run(
        self,
        script: str,
        arguments: Sequence[str],
        sink: Callable[[bytes], None],
        watch: StopSignal,
        check: Check,
        *,
        read: tuple[str, ...] = (),
        given: bytes = b"",
    ) -> str:
        """Its output is data of unknown make, and so are the complaints that this returns."""
        folder = tempfile.mkdtemp(prefix="git-", dir=self.scratch)
        authority = replace(self.authority, permissions=Permissions(read=read))
        confinement = Confinement(authority, folder, self.remit_home, (self.scratch,))
        witness = AccessRecorder(PathRules(confinement)) if self.sandbox else None
        environment = NO_SETTINGS | PLAIN | {"PATH": authority.path, "TMPDIR": folder}
        argv = ("/bin/sh", "-ec", f"exec 2>said\n{script}", "sh", *arguments)
        command = Command(argv, environment, folder, given, self.limits.processes)
        gauge = Gauge(replace(self.limits, temp=None), ())

        def meanwhile() -> None:
            gauge.check()

        ended = run_process(command, sink, watch, sandbox=self.sandbox, witness=witness, meanwhile=meanwhile)
        said = _said_in(folder)
        remove_tree(folder)  # or it would count towards the run's temporary files
        check()
        if ended.code != 0:
            raise GitFailed(said, ended.code)
        return said


def _said_in(path: str) -> str:
    try:
        with folder_at(path) as folder, open("said", "rb", opener=lambda name, how: open_in(folder, name, how)) as file:
            return (file.read(2 * KIB) or b"").decode(errors="replace")
    except OSError:
        return ""
