"""The place where one attempt runs."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from remit.model.confinement import Confinement
from remit.model.definition import can_be_made
from remit.model.limits import REFUSALS
from remit.model.outcome import AttemptEnded, Outcome, Reason, Status, Usage
from remit.model.values import replace
from remit.runfiles.progress import write_progress
from remit.runfiles.scratch import Scratch
from remit.runfiles.transcript import TranscriptWriter
from remit.runner.environment import environment_for
from remit.runner.hints import TAIL_BYTES, unreadable_paths
from remit.runner.job import Job
from remit.runner.private_home import link_granted
from remit.sandbox.choose import Sandbox, SandboxUnavailable, choose_sandbox
from remit.sandbox.gauge import Gauge
from remit.sandbox.process import Command, Exit, run_process
from remit.sandbox.reach import Reach
from remit.sandbox.watch import Watch
from remit.sandbox.witness import Witness

if TYPE_CHECKING:
    from remit.runfiles.journal import Journal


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
        self.witness: Witness | None = None
        self.journal: Journal | None = None
        self.usage = Usage()
        self._gauge = Gauge(job.request.definition.limits, self.scratch.folders)
        self._failed_output = b""

    @property
    def sandbox_name(self) -> str:
        return self.sandbox.name if self.sandbox else "none"

    def prepare(self) -> None:
        authority = self._job.request.authority
        if not (os.path.isdir(self._workspace) and os.access(self._workspace, os.X_OK)):
            raise AttemptEnded(Reason.WORKSPACE_UNREACHABLE, f"The workspace {self._workspace} cannot be reached.")
        os.umask(authority.umask)
        self.scratch.create(self.environment.values())
        if self._job.request.definition.is_agent:
            from remit.runfiles.journal import Journal

            self.journal = Journal(self._job.home.undo(self._job.request.run_id))
        if authority.permissions.unconfined:
            return
        for path in authority.permissions.write:
            _make_if_missing(path)
        try:
            self.sandbox = choose_sandbox(self._job.sandbox)
        except SandboxUnavailable as error:
            raise AttemptEnded(Reason.SANDBOX_UNAVAILABLE, error.message) from error
        self.reach = Reach(Confinement(authority, self._workspace, str(self._job.home.root), self.scratch.folders))
        self.witness = Witness(self.reach, self.journal)
        granted = (*authority.permissions.read, *authority.permissions.write, self._workspace)
        link_granted(self.scratch.home, authority.user_home, granted, self.reach)

    def run(
        self, argv: Sequence[str], on_output: Callable[[bytes], None], *, stdin: bytes = b"", limit: float | None = None
    ) -> Exit:
        command = Command(tuple(argv), self.environment, self._workspace, stdin, self._gauge.limits.processes)
        tail = b""

        def pass_on(chunk: bytes) -> None:
            nonlocal tail
            tail = (tail + chunk[-TAIL_BYTES:])[-TAIL_BYTES:]
            on_output(chunk)

        try:
            ended = run_process(
                command,
                pass_on,
                self.watch,
                sandbox=self.sandbox,
                witness=self.witness,
                limit=limit,
                meanwhile=self._look,
            )
        finally:
            if self.journal:
                self.journal.settle(everything=True)
        if ended.code:
            self._failed_output = (self._failed_output + tail)[-TAIL_BYTES:]
        if not ended.stop:
            self._gauge.check_files()
        return ended

    def with_findings(self, outcome: Outcome) -> Outcome:
        """Add what was seen from outside the engine."""
        outcome = replace(outcome, sandbox=self.sandbox_name, usage=self.usage)
        if self.journal:
            from remit.runfiles.changes import changes_in

            outcome = replace(outcome, changes=changes_in(self.journal.record, self.journal.new_contents))
        if witness := self.witness:
            outcome = replace(outcome, refusals=tuple(dict.fromkeys((*outcome.refusals, *witness.refusals))))
            if witness.overflowed:
                outcome = replace(outcome, warnings=(*outcome.warnings, f"Only {REFUSALS} refusals are listed."))
            if outcome.status is Status.FAILED:
                output = f"{self._failed_output.decode(errors='replace')}\n{(outcome.summary or '')[-TAIL_BYTES:]}"
                outcome = replace(outcome, unreadable=unreadable_paths(output, witness.reach, self.scratch.home))
        return outcome

    def _look(self) -> None:
        self._gauge.check()
        if self.journal and self.witness:
            self.journal.settle(everything=False)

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
