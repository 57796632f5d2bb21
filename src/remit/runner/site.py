"""The place where one attempt runs."""

import os
from collections.abc import Callable, Sequence

from remit.model.confinement import Confinement
from remit.model.definition import can_be_made
from remit.model.outcome import AttemptEnded, Reason, Usage
from remit.runfiles.progress import write_progress
from remit.runfiles.scratch import Scratch
from remit.runfiles.transcript import TranscriptWriter
from remit.runner.environment import environment_for
from remit.runner.job import Job
from remit.runner.private_home import link_granted
from remit.sandbox.choose import Sandbox, SandboxUnavailable, choose_sandbox
from remit.sandbox.process import Command, Exit, run_process
from remit.sandbox.reach import Reach
from remit.sandbox.watch import Watch


class LocalSite:
    def __init__(self, job: Job, watch: Watch) -> None:
        self._job = job
        self._workspace = job.request.definition.workspace
        self.scratch = Scratch(job.home, job.request.run_id)
        self.transcript = TranscriptWriter(job.home.transcript(job.request.run_id))
        self.watch = watch
        self.environment = environment_for(job.request, self.scratch)
        self.reach: Reach | None = None
        self.sandbox: Sandbox | None = None
        self.usage = Usage()

    @property
    def sandbox_name(self) -> str:
        return self.sandbox.name if self.sandbox else "none"

    def prepare(self) -> None:
        authority = self._job.request.authority
        if not (os.path.isdir(self._workspace) and os.access(self._workspace, os.X_OK)):
            raise AttemptEnded(Reason.WORKSPACE_UNREACHABLE, f"The workspace {self._workspace} cannot be reached.")
        os.umask(authority.umask)
        self.scratch.create(self.environment.values())
        if authority.permissions.unconfined:
            return
        for path in authority.permissions.write:
            _make_if_missing(path)
        try:
            self.sandbox = choose_sandbox(self._job.sandbox)
        except SandboxUnavailable as error:
            raise AttemptEnded(Reason.SANDBOX_UNAVAILABLE, error.message) from error
        self.reach = Reach(Confinement(authority, self._workspace, str(self._job.home.root), self.scratch.folders))
        granted = (*authority.permissions.read, *authority.permissions.write, self._workspace)
        link_granted(self.scratch.home, authority.user_home, granted, self.reach)

    def run(
        self, argv: Sequence[str], on_output: Callable[[bytes], None], *, stdin: bytes = b"", limit: float | None = None
    ) -> Exit:
        command = Command(tuple(argv), self.environment, self._workspace, stdin)
        return run_process(command, on_output, self.watch, sandbox=self.sandbox, reach=self.reach, limit=limit)

    def record_usage(self, total: Usage) -> None:
        self.usage = total
        write_progress(self._job.home.progress(self._job.request.run_id), self.sandbox_name, total)


def _make_if_missing(path: str) -> None:
    if os.path.lexists(path) or not can_be_made(path) or os.path.realpath(path) != path:
        return
    try:
        os.mkdir(path)
    except FileExistsError:
        pass
    except OSError as error:
        raise AttemptEnded(Reason.WORKSPACE_UNREACHABLE, f"{path} cannot be made: {error.strerror}.") from error
