"""The interface of an engine: a function from a `Request` and an `AttemptContext` to an `Outcome`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from remit.model.outcome import Outcome, Usage
from remit.model.request import Request
from remit.model.secrets.logins import LoginStore
from remit.runfiles.scratch import Scratch
from remit.runfiles.transcript import TranscriptEntry, TranscriptWriter
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.process import Exit, Interaction
from remit.sandbox.processes.stop_signal import StopSignal

if TYPE_CHECKING:
    from remit.runfiles.undo.journal import Journal


@dataclass(frozen=True)
class Input:
    """An attempt's input, as an agent is shown it: the start of $REMIT_INPUT, or a summary of a GitHub event."""

    source: str
    """`parent`, `precheck`, `webhook` or `github`."""
    text: str
    is_whole: bool


@dataclass(frozen=True)
class ConversationPart:
    """One run's part of a conversation, masked, and shortened to fit a prompt."""

    reply: str | None
    """The owner's words, if the run was a reply."""
    entries: tuple[TranscriptEntry, ...]
    """What followed the run's first prompt."""
    commenter: str | None = None
    """Who wrote the reply on GitHub, in place of the owner."""


class WorkCheck(Protocol):
    """The checks of an agent's work, such as `verify`, for an engine whose agent can go on after one has failed.

    An engine need not use it: the runner verifies any success that has not been checked.
    """

    @property
    def may_send_back(self) -> bool:
        """Whether a failure would go back to the agent."""

    def check(self, has_budget: Callable[[], bool], *, has_report: bool) -> str | None:
        """Check the work of an agent that claims success, and has no process left.

        `has_report` is false if it had nothing to report. Returns the prompt with which it is to go on, or None if the
        engine is to return that success.
        """


class AttemptContext(Protocol):
    """What the runner gives an engine to work with: the attempt's sandbox, environment, transcript and deadline."""

    scratch: Scratch
    transcript: TranscriptWriter
    stop_signal: StopSignal
    path_rules: PathRules | None
    """Which paths the run may read and write. None for an unconfined run."""
    access_recorder: AccessRecorder | None
    """Lists what the run was refused. None for an unconfined run."""
    journal: "Journal | None"
    """Keeps the old contents of changed files, for undo. None unless the work is an agent's."""
    environment: dict[str, str]
    input: Input | None
    work_check: WorkCheck | None
    """None if there is nothing to check."""

    @property
    def github(self) -> object:
        """The `GitHubSession` that the GitHub tools share, or None if the grant has no `github`."""

    @property
    def sees_writes(self) -> bool:
        """Whether the access recorder is shown each write, and so keeps the journal."""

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
        """Run a program in the workspace, under the grant. None of its processes is left when this returns."""

    def find_refusals_in(self, printed: bytes) -> None:
        """Record the refusals that an agent's command printed, if the run is not watched."""

    def read_conversation(self, *, with_own: bool = False) -> Sequence[ConversationPart]:
        """Return what was said in the runs that a reply continues and, `with_own`, in this attempt so far."""

    def ask(self, question: str) -> str:
        """Wait for the owner's answer. Raises AttemptEnded if none comes."""

    def open_logins(self) -> LoginStore:
        """Return the owner's logins to the attempt's MCP servers. Any thread may use the result."""

    def record_usage(self, total: Usage) -> None:
        """Keep the attempt's usage so far, so that the receipt has it even if the attempt is cut off."""


Engine = Callable[[Request, AttemptContext], Outcome]
