"""How a run or an attempt ended."""

from dataclasses import dataclass, replace
from enum import StrEnum


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    DENIED = "denied"
    CANCELLED = "cancelled"
    AMBIGUOUS = "ambiguous"
    SKIPPED = "skipped"
    MISSED = "missed"

    @property
    def is_live(self) -> bool:
        return self in RUN_MOVES

    @property
    def is_failure(self) -> bool:
        return self in (Status.FAILED, Status.DENIED, Status.AMBIGUOUS)


RUN_MOVES = {
    Status.QUEUED: {Status.RUNNING, Status.SKIPPED, Status.MISSED, Status.DENIED, Status.CANCELLED},
    Status.RUNNING: {Status.SUCCEEDED, Status.FAILED, Status.DENIED, Status.CANCELLED, Status.AMBIGUOUS},
}
"""Where a run can go from each live status. A final status goes nowhere."""


class Reason(StrEnum):
    """One fixed word, and the final status that it belongs to."""

    status: Status

    def __new__(cls, word: str, status: Status | None = None) -> "Reason":
        member = str.__new__(cls, word)
        member._value_ = word
        member.status = Status(status or "")
        return member

    WORKSPACE_UNREACHABLE = "workspace-unreachable", Status.FAILED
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
    AGENT_FAILED = "agent-failed", Status.FAILED
    NO_RESULT = "no-result", Status.FAILED
    INTERNAL_ERROR = "internal-error", Status.FAILED
    PERMISSION = "permission", Status.DENIED
    GRANT_EXPIRED = "grant-expired", Status.DENIED
    GRANT_REVOKED = "grant-revoked", Status.DENIED
    REQUESTED = "requested", Status.CANCELLED
    REVOKED = "revoked", Status.CANCELLED
    SHUTDOWN = "shutdown", Status.CANCELLED
    OVERLAP = "overlap", Status.SKIPPED
    PAUSED = "paused", Status.SKIPPED
    SUPERSEDED = "superseded", Status.SKIPPED
    DELETED = "deleted", Status.SKIPPED
    SCHEDULER_DOWN = "scheduler-down", Status.MISSED
    NO_CAPACITY = "no-capacity", Status.MISSED
    WORKER_LOST = "worker-lost", Status.AMBIGUOUS
    CANCEL_UNCONFIRMED = "cancel-unconfirmed", Status.AMBIGUOUS


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """Dollars; None when the model has no known price."""


@dataclass(frozen=True)
class Refusal:
    kind: str
    """`read`, `write`, `delete`, `host` or `tool`."""
    target: str
    allow: str | None = None
    """What a grant must name to allow it; None when no grant can."""
    made_up: bool = False
    """The target is a temporary file, with another name each time."""


@dataclass(frozen=True)
class FileChange:
    path: str
    kind: str
    """`added`, `changed` or `deleted`."""


@dataclass(frozen=True)
class Changes:
    """What an agent did to files outside its own folders."""

    files: tuple[FileChange, ...] = ()
    count: int = 0
    """There may be more than are listed."""
    diff: str = ""
    gaps: tuple[str, ...] = ()
    """Why undo would be partial."""


@dataclass(frozen=True)
class Artifact:
    name: str
    bytes: int
    sha256: str


@dataclass(frozen=True)
class Outcome:
    reason: Reason | None = None
    """None when the run succeeded."""
    detail: str | None = None
    """What happened, in a sentence. Advice on what to do is added when the run is closed."""
    summary: str | None = None
    exit_code: int | None = None
    nothing_to_report: bool = False
    sandbox: str | None = None
    usage: Usage = Usage()
    refusals: tuple[Refusal, ...] = ()
    unreadable: tuple[str, ...] = ()
    """Paths that a failure named, which exist outside the grant."""
    changes: Changes | None = None
    artifacts: tuple[Artifact, ...] = ()
    warnings: tuple[str, ...] = ()
    """What the status does not say, such as that an artifact was left out."""

    @property
    def status(self) -> Status:
        return self.reason.status if self.reason else Status.SUCCEEDED

    def because(self, reason: Reason) -> "Outcome":
        return replace(self, reason=reason, detail=None)


class AttemptEnded(Exception):
    """Raised anywhere below an engine to end the attempt with this reason."""

    def __init__(self, reason: Reason, detail: str | None = None) -> None:
        super().__init__(detail or reason)
        self.reason = reason
        self.detail = detail
