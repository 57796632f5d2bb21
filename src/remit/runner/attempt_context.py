"""The place where one attempt runs."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.connection import Connection
from typing import IO, TYPE_CHECKING

from remit.engines.port import Input
from remit.model.fast_dataclass import fast_replace
from remit.model.limits import PROMPT_INPUT_CHARS
from remit.model.outcome import AttemptEnded, Outcome, Reason, Usage
from remit.runfiles.disk_space import Use
from remit.runfiles.progress import write_progress
from remit.runfiles.reclaim import trim
from remit.runfiles.scratch import Scratch
from remit.runfiles.transcript import TranscriptWriter, output_of
from remit.runner.ask_worker import ask_worker
from remit.runner.disk_monitor import DiskGauge
from remit.runner.environment import check_notes, environment_for, open_notes
from remit.runner.failure_hints import TAIL_BYTES
from remit.runner.job import Job, Question
from remit.runner.sandbox_setup import Confining
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.paths import can_enter
from remit.sandbox.port import Sandbox
from remit.sandbox.process import Attached, Command, Exit, run_process
from remit.sandbox.processes.resource_monitor import Gauge
from remit.sandbox.processes.stop_signal import StopSignal

if TYPE_CHECKING:
    from remit.runfiles.undo.journal import Journal
    from remit.runner.cloning import Cloning


class LocalAttemptContext:
    def __init__(self, job: Job, watch: StopSignal, worker: Connection) -> None:
        request, definition = job.request, job.request.definition
        self._job = job
        self._worker = worker
        self._notes = job.home.notes(request.task_id)
        self._workspace = definition.workspace
        self._has_event = request.trigger in ("webhook", "github")
        has_input = request.parent or definition.precheck or self._has_event
        is_plain = request.authority.permissions.unconfined and not (
            definition.is_agent or has_input or definition.repository
        )
        self.scratch = Scratch(job.home, request.run_id, plain=is_plain)
        self.transcript = TranscriptWriter(job.home.transcript(job.request.run_id))
        self.watch = watch
        self.environment: dict[str, str] = {}
        self.input: Input | None = None
        self.reach: PathRules | None = None
        self.sandbox: Sandbox | None = None
        self.witness: AccessRecorder | None = None
        self.journal: Journal | None = None
        self.cloning: Cloning | None = None
        self.usage = Usage()
        self._gauge = Gauge(definition.limits, [self.scratch.root])
        self._disk = DiskGauge(job.home.root, [self.scratch.root, self._notes])
        self._earlier_notes: dict[str, int] | None = None
        self._has_run_a_program = False
        self._failed_output = b""
        self._confining: Confining | None = None

    @property
    def sandbox_name(self) -> str:
        return self.sandbox.name if self.sandbox else "none"

    @property
    def sees_writes(self) -> bool:
        return self.sandbox is not None and not self.sandbox.blind_spot

    @property
    def has_begun(self) -> bool:
        """Whether any of the work may have been done."""
        return self._has_run_a_program or self.transcript.has_entries

    def prepare(self) -> None:
        authority, repository = self._job.request.authority, self._job.request.definition.repository
        if not repository and not can_enter(self._workspace):
            raise AttemptEnded(Reason.WORKSPACE_UNREACHABLE, f"The workspace {self._workspace} cannot be reached.")
        os.umask(authority.umask)
        if (attempt := self._job.request.attempt) > 1:
            self.transcript.add("attempt", f"Attempt {attempt}.")
        self.scratch.create()
        self._earlier_notes = open_notes(self._notes)
        if self._job.request.definition.is_agent:
            from remit.runfiles.undo.journal import Journal

            self.journal = Journal(self._job.home.undo(self._job.request.run_id), self._job.request.mask)
        for_sandbox = {} if authority.permissions.unconfined else self._confine()
        self.environment = environment_for(self._job.request, self.scratch, self._notes, for_sandbox)
        if parent := self._job.request.parent:
            with self.new_input() as file:
                file.write(output_of(self._job.home.transcript(parent.run_id), parent.summary).encode(errors="replace"))
                self.take_input(file, "parent")
        if self._has_event:
            self._take_event()
        if repository:
            from remit.runner.cloning import Cloning

            self.cloning = Cloning(self._job, self.sandbox, self.watch)

    def close(self, outcome: Outcome) -> Outcome:
        """Clear up, and add what a full disk has cost. The records are finished last, when there is most room."""
        if self._confining:
            self._confining.close()
        self.scratch.recycle()
        warnings = self._confining.own.make_room() if self._confining else []
        home, earlier = self._job.home.root, self._earlier_notes
        if earlier is not None and (removed := trim(home, [self._notes], earlier)) != Use():
            said = f"What it added to its notes had filled Remit's disk, so {removed} went from them."
            if outcome.reason and outcome.reason is not Reason.NOTHING_TO_DO:
                warnings.append(said)
            else:
                outcome = fast_replace(outcome, reason=Reason.NOTES_LIMIT, detail=said, nothing_to_report=False)
        if self.journal and (gap := self.journal.close()) and (changes := outcome.changes):
            outcome = fast_replace(outcome, changes=fast_replace(changes, gaps=(*changes.gaps, gap)))
        self.transcript.close()
        if dropped := self.transcript.dropped_bytes:
            warnings.append(f"{dropped:,} bytes from the middle of the transcript were not kept.")
        if lost := self.transcript.lost_bytes:
            warnings.append(
                f"{lost:,} bytes of its output were lost, as Remit's disk was full or could not be written."
            )
        return fast_replace(outcome, warnings=(*outcome.warnings, *warnings)) if warnings else outcome

    def _confine(self) -> dict[str, str]:
        """Gives the variables that fit programs to the sandbox."""
        self._confining = confining = Confining(self._job, self.scratch, self._notes, self.journal)
        self.sandbox, self.reach, self.witness = confining.sandbox, confining.reach, confining.witness
        folders = [self.scratch.root, *self.reach.view.mounted.values()]
        self._gauge = Gauge(self._gauge.limits, folders, [confining.own.cache], self.witness.shared_memory)
        self._disk = DiskGauge(self._job.home.root, [self.scratch.root, self._notes, confining.own.root])
        return confining.open()

    def run(
        self,
        argv: Sequence[str],
        on_output: Callable[[bytes], None],
        *,
        stdin: bytes = b"",
        limit: float | None = None,
        attached: Attached | None = None,
        on_errors: Callable[[bytes], None] | None = None,
    ) -> Exit:
        command = Command(tuple(argv), self.environment, self._workspace, stdin, self._gauge.limits.processes, attached)
        tail = b""

        def pass_on(receiver: Callable[[bytes], None], chunk: bytes) -> None:
            nonlocal tail
            tail = (tail + chunk[-TAIL_BYTES:])[-TAIL_BYTES:]
            if self._confining and not self._job.request.definition.is_agent:
                self._confining.witness.complaints.output.add(chunk)
            receiver(chunk)

        had_run_a_program, self._has_run_a_program = self._has_run_a_program, True
        try:
            ended = run_process(
                command,
                partial(pass_on, on_output),
                self.watch,
                sandbox=self.sandbox,
                witness=self.witness,
                limit=limit,
                meanwhile=self._look,
                on_errors=on_errors and partial(pass_on, on_errors),
            )
        except AttemptEnded as error:
            if error.reason is Reason.SANDBOX_UNAVAILABLE and had_run_a_program:
                raise AttemptEnded(Reason.CUT_OFF_BY_ERROR, f"It was cut off part way. {error.detail}") from error
            raise
        finally:
            if self.journal:
                self.journal.settle(everything=True)
        if ended.code:
            self._failed_output = (self._failed_output + tail)[-TAIL_BYTES:]
        if not ended.stop:
            if self._job.request.definition.is_agent:  # it goes on, and so would keep the disk full
                self._disk.check()
            self._gauge.check_files()
            check_notes(self._notes)
        return ended

    def find_refusals_in(self, printed: bytes) -> None:
        if self._confining and not self._confining.witness.traps.is_watched:
            self._confining.witness.complaints.output.add(printed + b"\n")
            self._confining.witness.refuse_printed()

    def new_input(self) -> IO[bytes]:
        """A file that the run cannot have prepared: it has a random name, in a folder that cannot be replaced."""
        import tempfile

        return tempfile.NamedTemporaryFile(prefix="input-", dir=self.scratch.root, delete=False)

    def take_input(self, file: IO[bytes], source: str) -> None:
        """Unless it is empty and would take the place of another."""
        size = file.tell()
        if size or not self.input:
            file.seek(0)
            start = file.read(4 * PROMPT_INPUT_CHARS).decode(errors="replace")[:PROMPT_INPUT_CHARS]
            self.input = Input(source, start, is_whole=len(start.encode()) >= size)
            self.environment["REMIT_INPUT"] = file.name

    def _take_event(self) -> None:
        """A copy for each attempt, so that none sees what an earlier one did to it."""
        from remit.model.github.payloads import parse
        from remit.model.github.summary import gist
        from remit.runfiles.events import read_event

        request = self._job.request
        if (body := read_event(self._job.home.event(request.run_id))) is None:
            raise AttemptEnded(Reason.INTERNAL_ERROR, "The file that held its event is gone from Remit's home.")
        with self.new_input() as file:
            file.write(body)
            self.take_input(file, request.trigger)
        if request.trigger == "github" and request.definition.is_agent:
            self.input = Input("github", gist(parse(body))[:PROMPT_INPUT_CHARS], is_whole=False)

    def ask(self, question: str) -> str:
        seconds = self._job.request.definition.approval_timeout.total_seconds()
        if (remaining := self.watch.remaining()) is not None:
            seconds = min(seconds, remaining)
        return ask_worker(self._worker, Question(self._job.request.mask(question), seconds))

    def with_findings(self, outcome: Outcome) -> Outcome:
        """Add what was seen from outside the engine."""
        outcome = fast_replace(outcome, sandbox=self.sandbox_name, usage=self.usage)
        if self.journal:
            from remit.runfiles.undo.changes import changes_in

            outcome = fast_replace(outcome, changes=changes_in(self.journal.record, self.journal.new_contents))
        if not self._confining:
            return outcome
        said = f"{self._failed_output.decode(errors='replace')}\n{(outcome.summary or '')[-TAIL_BYTES:]}"
        return self._confining.with_findings(outcome, said)

    def _look(self) -> None:
        if self._gauge.check():
            self._disk.check()
            check_notes(self._notes)
        if self.journal and self.sees_writes:
            self.journal.settle(everything=False)

    def record_usage(self, total: Usage) -> None:
        self.usage = total
        write_progress(self._job.home.progress(self._job.request.run_id), self.sandbox_name, total)
