"""The runner's side of the engines' port: it runs an engine's programs, asks its questions and records its usage."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

from remit.engines.port import ConversationPart, Input, WorkCheck
from remit.model.outcome import AttemptEnded, Reason, Usage
from remit.model.request import Request
from remit.model.secrets.logins import LoginStore
from remit.runfiles.progress import write_progress
from remit.runner.attempt_files import AttemptFiles
from remit.runner.failure_hints import TAIL_BYTES
from remit.runner.job import Job, OwnerQuestion
from remit.runner.limit_checks import LimitChecker
from remit.runner.sandbox_setup import SandboxSetup
from remit.runner.worker_connection import ask_worker
from remit.sandbox.process import CommandSpec, Exit, Interaction, run_process
from remit.sandbox.processes.stop_signal import StopSignal

if TYPE_CHECKING:
    from remit.engines.tools.github.session import GitHubSession
    from remit.runner.learning import AttemptLearner


class LocalAttemptContext:
    """The `AttemptContext` of an attempt on this machine. `engines/port.py` describes its members.

    It is given parts that are ready for use, and neither sets them up nor closes them.
    """

    def __init__(
        self,
        job: Job,
        worker: Connection,
        stop_signal: StopSignal,
        files: AttemptFiles,
        sandbox_setup: SandboxSetup | None,
        limits: LimitChecker,
        environment: dict[str, str],
        learner: "AttemptLearner | None" = None,
    ) -> None:
        self._job = job
        self._worker = worker
        self._limits = limits
        self._learner = learner
        self._sandbox = sandbox_setup.sandbox if sandbox_setup else None
        self._has_run_a_program = False
        self.scratch, self.transcript, self.journal = files.scratch, files.transcript, files.journal
        self.stop_signal = stop_signal
        self.path_rules = sandbox_setup.path_rules if sandbox_setup else None
        self.access_recorder = sandbox_setup.access_recorder if sandbox_setup else None
        self.environment = environment
        self.input: Input | None = None
        self.work_check: WorkCheck | None = None
        self.github: GitHubSession | None = None
        self.usage = Usage()
        self.failed_output = b""
        """The last of what was printed by the programs that failed."""

    def for_request(
        self, request: Request, sandbox_setup: SandboxSetup | None, environment: dict[str, str]
    ) -> "LocalAttemptContext":
        """Return a copy that runs programs under another request, with the same limits and with no undo journal."""
        other = copy(self)
        other._job, other.environment, other.journal = self._job._replace(request=request), environment, None
        if sandbox_setup:
            other.path_rules, other.access_recorder = sandbox_setup.path_rules, sandbox_setup.access_recorder
        return other

    @property
    def sandbox_name(self) -> str:
        return self._sandbox.name if self._sandbox else "none"

    @property
    def sees_writes(self) -> bool:
        return self._sandbox is not None and not self._sandbox.blind_spot

    @property
    def has_begun(self) -> bool:
        """Whether any of the work may have been done."""
        return self._has_run_a_program or self.transcript.has_entries

    def run(
        self,
        argv: Sequence[str],
        on_output: Callable[[bytes], None],
        *,
        stdin: bytes = b"",
        limit: float | None = None,
        attached: Interaction | None = None,
        on_errors: Callable[[bytes], None] | None = None,
    ) -> Exit:
        definition = self._job.request.definition
        command = CommandSpec(
            tuple(argv), self.environment, definition.workspace, stdin, self._limits.processes, attached
        )
        tail = b""

        def forward_output(receiver: Callable[[bytes], None], chunk: bytes) -> None:
            nonlocal tail
            tail = (tail + chunk[-TAIL_BYTES:])[-TAIL_BYTES:]
            if self.access_recorder and not definition.is_agent:
                self.access_recorder.printed_refusals.output.add(chunk)
            receiver(chunk)

        had_run_a_program, self._has_run_a_program = self._has_run_a_program, True
        try:
            ended = run_process(
                command,
                partial(forward_output, on_output),
                self.stop_signal,
                sandbox=self._sandbox,
                recorder=self.access_recorder,
                limit=limit,
                on_tick=self._check_while_running,
                on_errors=on_errors and partial(forward_output, on_errors),
                start_unconfined=self._learner.start if self._learner else None,
            )
        except AttemptEnded as error:
            if error.reason is Reason.SANDBOX_UNAVAILABLE and had_run_a_program:
                raise AttemptEnded(Reason.CUT_OFF_BY_ERROR, f"It was cut off part way. {error.detail}") from error
            raise
        finally:
            if self.journal:
                self.journal.record_final_states(everything=True)
        if ended.code:
            self.failed_output = (self.failed_output + tail)[-TAIL_BYTES:]
        if not ended.stop:
            self._limits.check_after_program()
        return ended

    def find_refusals_in(self, printed: bytes) -> None:
        if self.access_recorder and not self.access_recorder.traps.is_watched:
            self.access_recorder.printed_refusals.output.add(printed + b"\n")
            self.access_recorder.record_printed_refusals()

    def read_conversation(self, *, with_own: bool = False) -> Sequence[ConversationPart]:
        from remit.runner.earlier_conversation import read_conversation

        return read_conversation(self._job, self, with_own=with_own)

    def ask(self, question: str) -> str:
        seconds = self._job.request.definition.approval_timeout.total_seconds()
        if (remaining := self.stop_signal.remaining()) is not None:
            seconds = min(seconds, remaining)
        return ask_worker(self._worker, OwnerQuestion(self._job.request.mask(question), seconds))

    def open_logins(self) -> LoginStore:
        from remit.runner.logins import RemoteLogins

        return RemoteLogins(self._worker)

    def record_usage(self, total: Usage) -> None:
        self.usage = total
        write_progress(self._job.home.progress(self._job.request.run_id), self.sandbox_name, total)

    def _check_while_running(self) -> None:
        self._limits.check_while_running()
        if self._learner:
            self._learner.check_while_running()
        if self.journal and self.sees_writes:
            self.journal.record_final_states(everything=False)
