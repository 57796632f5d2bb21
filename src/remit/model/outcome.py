"""The statuses of a run, the reasons for which it can end, and the outcome that records how it ended.

The fields of `Outcome` and of its parts are stored under their names.
"""

from dataclasses import field, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from remit.model.fast_dataclass import frozen
from remit.model.learning import Learned

if TYPE_CHECKING:
    from remit.model.access.scripts import ScriptChange
    from remit.model.github.actions import GitHubAction


# Where a run is in its life. The first four statuses are live, and the rest are final. A docstring would show in the
# API.
class Status(StrEnum):
    QUEUED = "queued"
    WAITING = "waiting"
    RUNNING = "running"
    RETRYING = "retrying"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    DENIED = "denied"
    CANCELLED = "cancelled"
    AMBIGUOUS = "ambiguous"
    SKIPPED = "skipped"
    MISSED = "missed"

    @property
    def is_live(self) -> bool:
        return self in RUN_TRANSITIONS

    @property
    def is_failure(self) -> bool:
        return self in (Status.FAILED, Status.DENIED, Status.AMBIGUOUS)


_UNSUCCESSFUL_ENDS = {Status.FAILED, Status.DENIED, Status.CANCELLED, Status.AMBIGUOUS}
RUN_TRANSITIONS = {
    Status.QUEUED: {Status.RUNNING, Status.WAITING, Status.SKIPPED, Status.MISSED, *_UNSUCCESSFUL_ENDS},
    Status.WAITING: {Status.QUEUED, Status.RUNNING, Status.RETRYING, Status.SKIPPED, *_UNSUCCESSFUL_ENDS},
    Status.RUNNING: {Status.WAITING, Status.RETRYING, Status.SUCCEEDED, Status.SKIPPED, *_UNSUCCESSFUL_ENDS},
    Status.RETRYING: {Status.QUEUED, *_UNSUCCESSFUL_ENDS},
}
"""Where a run can go from each live status. A final status goes nowhere."""


class Reason(StrEnum):
    """Why a run ended other than in success. Each reason is a fixed word, and belongs to one final status.

    Where two statuses use the same word, one of them is stored with a prefix.
    """

    status: Status

    def __new__(cls, name: str, status: Status | None = None) -> "Reason":
        member = str.__new__(cls, name)
        member._value_ = name
        member.status = Status(status or "")
        return member

    @property
    def word(self) -> str:
        """The reason as it is shown, without any prefix."""
        return self.value.rpartition(":")[2]

    WORKSPACE_UNREACHABLE = "workspace-unreachable", Status.FAILED
    NO_REPOSITORY = "no-repository", Status.FAILED
    REPOSITORY_UNREACHABLE = "repository-unreachable", Status.FAILED
    GITHUB_SIGN_IN = "github-sign-in", Status.FAILED
    SERVER_LOGIN = "server-login", Status.FAILED
    MODEL = "model", Status.FAILED
    SECRET_MISSING = "secret-missing", Status.FAILED
    TOOL_UNAVAILABLE = "tool-unavailable", Status.FAILED
    SANDBOX_UNAVAILABLE = "sandbox-unavailable", Status.FAILED
    UNAVAILABLE = "unavailable", Status.FAILED
    EXIT_CODE = "exit-code", Status.FAILED
    TIMEOUT = "timeout", Status.FAILED
    MEMORY_LIMIT = "memory-limit", Status.FAILED
    PROCESS_LIMIT = "process-limit", Status.FAILED
    TEMP_LIMIT = "temp-limit", Status.FAILED
    BUDGET = "budget", Status.FAILED
    CONTEXT_OVERFLOW = "context-overflow", Status.FAILED
    AGENT_FAILED = "agent-failed", Status.FAILED
    NO_RESULT = "no-result", Status.FAILED
    VERIFY_FAILED = "verify-failed", Status.FAILED
    SETUP_FAILED = "setup-failed", Status.FAILED
    PRECHECK_FAILED = "precheck-failed", Status.FAILED
    QUESTION_UNANSWERED = "question-unanswered", Status.FAILED
    NOTES_LIMIT = "notes-limit", Status.FAILED
    WORK_NOT_KEPT = "work-not-kept", Status.FAILED
    GITHUB_REQUEST = "github-request", Status.FAILED
    INTERNAL_ERROR = "internal-error", Status.FAILED
    PERMISSION = "permission", Status.DENIED
    GRANT_EXPIRED = "grant-expired", Status.DENIED
    GRANT_REVOKED = "grant-revoked", Status.DENIED
    OWNER_DISABLED = "owner-disabled", Status.DENIED
    SCRIPT_CHANGED = "script-changed", Status.DENIED
    REQUESTED = "requested", Status.CANCELLED
    REVOKED = "revoked", Status.CANCELLED
    SHUTDOWN = "shutdown", Status.CANCELLED
    HALT = "halt", Status.CANCELLED
    OVERLAP = "overlap", Status.SKIPPED
    CONCURRENCY = "concurrency", Status.SKIPPED
    DAILY_CAP = "daily-cap", Status.SKIPPED
    DAILY_BUDGET = "daily:budget", Status.SKIPPED
    HALTED = "halted", Status.SKIPPED
    NOTHING_TO_DO = "nothing-to-do", Status.SKIPPED
    REJECTED = "rejected", Status.SKIPPED
    APPROVAL_TIMEOUT = "approval-timeout", Status.SKIPPED
    PAUSED = "paused", Status.SKIPPED
    SUPERSEDED = "superseded", Status.SKIPPED
    DELETED = "deleted", Status.SKIPPED
    SCHEDULER_DOWN = "scheduler-down", Status.MISSED
    NO_CAPACITY = "no-capacity", Status.MISSED
    WORKER_LOST = "worker-lost", Status.AMBIGUOUS
    RESTORED = "restored", Status.AMBIGUOUS
    CANCEL_UNCONFIRMED = "cancel-unconfirmed", Status.AMBIGUOUS
    DISK_FULL = "disk-full", Status.AMBIGUOUS
    CUT_OFF_BY_ERROR = "cut-off:internal-error", Status.AMBIGUOUS


@frozen
class ModelUsage:
    """The part of an agent's usage that one model answered for."""

    model: str
    """As `provider:name`."""
    input_tokens: int
    output_tokens: int
    cost: float | None

    def __add__(self, other: "ModelUsage") -> "ModelUsage":
        counts = self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens
        return ModelUsage(self.model, *counts, _add_costs(self.cost, other.cost))


@frozen
class Usage:
    """The tokens that an agent used, and their cost."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """Dollars; None when a model has no known price."""
    models: tuple[ModelUsage, ...] = field(default=(), compare=False)
    """The same by model, in the order in which they first answered. Empty where Remit does not see the model."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def known_cost(self) -> float:
        """The dollars that count against budgets: those of the models that have a price."""
        return round(sum(used.cost or 0 for used in self.models), 10) if self.cost is None else self.cost

    @property
    def unpaid_tokens(self) -> int:
        """The tokens that no budget in dollars holds, since their model is free or has no known price."""
        if not self.models:
            return 0 if self.cost else self.tokens
        return sum(used.input_tokens + used.output_tokens for used in self.models if not used.cost)

    def __add__(self, other: "Usage") -> "Usage":
        by_model = {used.model: used for used in self.models}
        for used in other.models:
            by_model[used.model] = by_model[used.model] + used if used.model in by_model else used
        counts = self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens
        return Usage(*counts, _add_costs(self.cost, other.cost), tuple(by_model.values()))

    def to_json(self) -> dict[str, Any]:
        totals = {"input_tokens": self.input_tokens, "output_tokens": self.output_tokens, "cost": self.cost}
        return {**totals, "models": list(map(vars, self.models))} if self.models else totals

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Usage":
        models = tuple(ModelUsage(**used) for used in data.get("models", ()))
        return cls(data["input_tokens"], data["output_tokens"], data["cost"], models)


def _add_costs(one: float | None, other: float | None) -> float | None:
    return None if one is None or other is None else round(one + other, 10)


@frozen
class Refusal:
    """Something that a run tried and its grant does not allow."""

    kind: str
    """The `name` of a kind of permission, or else `execute` or `signal`."""
    target: str
    allow: str | None = None
    """What a grant must name to allow it; None when no grant can."""
    made_up: bool = False
    """Whether the target is a temporary file, with another name each time."""
    incidental: bool = False
    """Whether programs try this in passing and do without it, so that it does not count against a success."""
    is_hidden_in_home: bool = False
    """Whether the target lies in a hidden entry of the home folder, which a grant of that folder leaves out."""
    is_tool_error: bool = False
    """Whether it was an agent's own read or fetch. The agent was told and went on, so it never denies the run."""


@frozen
class WatchReport:
    """Whether a confined attempt's file calls were all trapped, and what that cost."""

    was_watched: bool
    calls: int = 0
    """How many system calls were trapped."""
    interrupted: int = 0
    """How many trapped calls a signal cut short."""
    assists: tuple[str, ...] = ()
    """The groups of calls that Remit made for it, as the kernel's rules could not express its grant."""
    printed_refusal: bool = False
    """Whether the attempt's output suggests that it was refused something."""


@frozen
class FileChange:
    """One file that a run added, changed or deleted."""

    path: str
    kind: str
    """`added`, `changed` or `deleted`."""


@frozen
class FileChanges:
    """What an agent did to files outside its own folders."""

    files: tuple[FileChange, ...] = ()
    count: int = 0
    """How many files changed, which may be more than `files` lists."""
    diff: str = ""
    gaps: tuple[str, ...] = ()
    """The reasons why undo would be partial."""


@frozen
class CloneResult:
    """What a run did in its clone."""

    base: str
    """The branch that the run began on."""
    base_commit: str
    files: tuple[FileChange, ...] = ()
    count: int = 0
    """How many files changed, which may be more than `files` lists."""
    diff: str = ""
    branch: str | None = None
    """The branch that holds the run's work. None if it did nothing, or if its work holds a secret."""
    commit: str | None = None
    fetch: str | None = None
    """The command that brings its branch into a checkout."""
    into: str | None = None
    """The branch that a pull request goes into, if the run began on that pull request's own branch."""
    adds_to: str | None = None
    """The branch of the earlier run's pull request that this work is for."""
    subject: int | None = None
    """The issue or pull request whose event started the run. A task keeps one open pull request for each."""
    closes: int | None = None
    """The issue that its pull request closes."""
    last_push: str | None = None
    """The latest run whose commits had been queued for a pull request of the task when this one began."""

    @property
    def target(self) -> str:
        """The branch that the work is meant for."""
        return self.into or self.base


@frozen
class Artifact:
    """A file that a run produced and Remit keeps, with its size and hash."""

    name: str
    bytes: int
    sha256: str
    is_own: bool = False
    """Whether an agent left it in $REMIT_ARTIFACTS, where a reply gets it back."""


@frozen
class NextStart:
    """A run's choice of when its task starts again, and what came of it."""

    asked: timedelta
    """The wait that the run asked for, whatever the bounds."""
    at: datetime | None = None
    """The slot that the task was given. None if the choice did not count."""
    why_not: str | None = None


@frozen
class Outcome:
    """How an attempt or a run ended, with all that its receipt records."""

    reason: Reason | None = None
    """Why it did not succeed, or None if it did."""
    detail: str | None = None
    """What happened, in a sentence. Advice on what to do is added when the run is finished."""
    summary: str | None = None
    """The agent's report, or the end of a command's output."""
    exit_code: int | None = None
    nothing_to_report: bool = False
    sandbox: str | None = None
    usage: Usage = Usage()
    refusals: tuple[Refusal, ...] = ()
    unreadable: tuple[str, ...] = ()
    """Paths that a failure named, which exist outside the grant."""
    changes: FileChanges | None = None
    artifacts: tuple[Artifact, ...] = ()
    warnings: tuple[str, ...] = ()
    """What the status does not say, such as that an artifact was left out."""
    advice: str | None = None
    """What to do next, in place of the usual advice for its reason."""
    work: CloneResult | None = None
    is_verified: bool = False
    """Whether the task's `verify` command passed."""
    times_sent_back: int = 0
    """How often `verify` failed, and the agent was given its output to go on from."""
    watching: WatchReport | None = None
    """How the attempt was watched, or None if it was not confined."""
    may_have_acted: bool = False
    """Whether work may have been done although no usage shows it. If so, it is not tried again unasked."""
    script_changes: "tuple[ScriptChange, ...]" = ()
    """How the scripts that it found differ from those that its grant pins."""
    learned: Learned | None = None
    """What tracing the attempt showed, if its request asked for that."""
    next_start: NextStart | None = None
    title: str | None = None
    """The title that the agent gave its pull request."""
    github_actions: "tuple[GitHubAction, ...]" = ()
    """What it asked Remit to do on GitHub, in the order in which that is sent."""

    @property
    def status(self) -> Status:
        return self.reason.status if self.reason else Status.SUCCEEDED

    def with_reason(self, reason: Reason) -> "Outcome":
        """Return the outcome with another reason, and without the detail that explained the old one."""
        return replace(self, reason=reason, detail=None)

    def with_work_lost(self, detail: str) -> "Outcome":
        """Record that the run's work in its clone was lost. That fails a success, and is a warning otherwise."""
        if self.reason:
            return replace(self, warnings=(*self.warnings, detail))
        return replace(self, reason=Reason.WORK_NOT_KEPT, detail=detail, nothing_to_report=False)


class AttemptEnded(Exception):
    """Raised anywhere below an engine to end the attempt with this reason."""

    def __init__(self, reason: Reason, detail: str | None = None) -> None:
        super().__init__(detail or reason)
        self.reason = reason
        self.detail = detail
