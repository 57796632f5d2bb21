"""The notices in an owner's inbox, the entries of the audit trail, and the record of a halt."""

from collections.abc import Mapping
from dataclasses import field
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from remit.model.access.actor import Actor
from remit.model.fast_dataclass import frozen
from remit.model.ids import new_id
from remit.model.task import Task


# What a notice is about. A docstring would show in the API.
class NoticeKind(StrEnum):
    RESULT = "result"
    FAILURE = "failure"
    MISSED = "missed"
    LATE = "late"
    REFUSAL = "refusal"
    RECOVERY = "recovery"
    ATTENTION = "attention"
    APPROVAL = "approval"
    QUESTION = "question"
    WATCHDOG = "watchdog"
    REMINDER = "reminder"
    UNDELIVERED = "undelivered"
    CHANNEL = "channel"
    PROPOSAL = "proposal"
    SCRIPT = "script"
    LEARNING = "learning"


KINDS_OF_WAITING_RUNS = (NoticeKind.APPROVAL, NoticeKind.QUESTION)
"""The kinds of notice that leave the inbox when their run stops waiting, and not before."""
UNDISMISSABLE_KINDS = (*KINDS_OF_WAITING_RUNS, NoticeKind.PROPOSAL)
"""The kinds of notice that need a decision, and cannot be dismissed."""
CONFIRMATION = "github"
"""The subject of an approval that is for a finished run's requests to GitHub, and not for its start."""


@frozen
class Halt:
    """An order to start no runs until it is lifted: who gave it, when and why."""

    actor: str
    at: datetime
    reason: str | None = None


@frozen
class Notice:
    """An item in the inbox: something about a task that its owner should know or decide."""

    id: str
    task_id: str
    task: str
    kind: NoticeKind
    message: str
    created_at: datetime
    run_id: str | None = None
    dismissed_at: datetime | None = None
    dismissed_by: str | None = None
    subject: str | None = None
    """The key of the channel that a notice of the kind CHANNEL is about, or CONFIRMATION."""

    @classmethod
    def for_task(cls, task: Task, kind: NoticeKind, message: str, now: datetime, run_id: str | None = None) -> Self:
        return cls(new_id(), task.id, task.name, kind, message, now, run_id)


ACTIONS_FOR_EVERYONE = frozenset({"halted", "halt-lifted"})
"""The changes that are in every person's audit trail, since they stop and start everyone's tasks."""
ACTIONS_FOR_ADMINS = frozenset(
    {"person-added", "person-changed", "person-disabled", "person-enabled", "service-installed", "database-copied"}
    | {"backed-up", "recovery-key-shown", "recovery-key-replaced"}
)
"""The changes to the installation, which are in every admin's audit trail."""


@frozen
class AuditEntry:
    """One entry of the audit trail: who did what to which task, and when."""

    owner: str
    task_id: str | None
    task: str | None
    revision: int | None
    actor: str
    action: str
    at: datetime
    detail: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def for_task(cls, task: Task, actor: str, action: str, now: datetime, **detail: Any) -> Self:
        revision = None if task.revision.is_trial else task.revision.number
        return cls(task.owner, task.id, task.name, revision, actor, action, now, detail)

    @classmethod
    def for_owner(cls, actor: Actor, action: str, now: datetime, **detail: Any) -> Self:
        """Make an entry for a change that is not about any one task."""
        return cls(actor.owner, None, None, None, actor.name, action, now, detail)
