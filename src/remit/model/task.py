"""A task, its states, and the transitions between them."""

import re
from datetime import datetime, timedelta
from enum import IntEnum, StrEnum
from typing import Any, Self

from remit.model.advice import Command, linked_step
from remit.model.definition import Definition
from remit.model.errors import BadInput, Refused
from remit.model.fast_dataclass import fast_replace, frozen
from remit.model.grants.grant import Grant
from remit.model.ids import is_id
from remit.model.limits import NAME_CHARS
from remit.model.revision import Revision


# Where a task is in its life. A `draft` has no grant, and a `ready` task has one but is not enabled. A docstring would
# show in the API.
class State(StrEnum):
    DRAFT = "draft"
    READY = "ready"
    ENABLED = "enabled"
    PAUSED = "paused"
    NEEDS_ATTENTION = "needs_attention"
    COMPLETED = "completed"
    DELETED = "deleted"


TASK_TRANSITIONS = {
    State.DRAFT: {State.DRAFT, State.READY, State.PAUSED, State.DELETED},
    State.READY: {State.ENABLED, State.NEEDS_ATTENTION, State.DRAFT, State.DELETED},
    State.ENABLED: {State.PAUSED, State.COMPLETED, State.NEEDS_ATTENTION, State.DRAFT, State.DELETED},
    State.PAUSED: {State.ENABLED, State.READY, State.COMPLETED, State.NEEDS_ATTENTION, State.DRAFT, State.DELETED},
    State.NEEDS_ATTENTION: {State.ENABLED, State.READY, State.COMPLETED, State.PAUSED, State.DRAFT, State.DELETED},
    State.COMPLETED: {State.NEEDS_ATTENTION, State.DRAFT, State.DELETED},
    State.DELETED: set(),
}
"""The states that a task can go to from each state."""
INTERRUPTED = (State.PAUSED, State.NEEDS_ATTENTION)
"""The states that `resume` leads out of."""


def check_task_name(name: str) -> str:
    """Return a valid task name, or raise BadInput. Names appear in suggested commands, so none may need quoting."""
    if len(name) > NAME_CHARS or not re.fullmatch(r"\w[\w.-]*", name):
        raise BadInput(
            f"{name[:80]!r} cannot be a task's name. Use up to {NAME_CHARS} letters, digits, - _ and . "
            "and start with a letter or digit."
        )
    if is_id(name):
        raise BadInput(f"{name!r} cannot be a task's name, as it would be taken for an id.")
    return name


_ONLY_TRIED = "only-tried"
REMIND_AFTER = timedelta(hours=24)
"""How long a changed task stays a draft before its owner is reminded to review it."""


class AlertLevel(IntEnum):
    """How serious a thing an incident has been reported as, mildest first."""

    NONE = 0
    ABSENCE = 1
    LIMIT = 2
    FAILURE = 3
    DENIAL = 4


@frozen
class Incident:
    """A stretch of trouble, from a task's first failure or miss to its next success."""

    id: str
    """The id of the run that began it."""
    failures: int = 0
    alerted: int = AlertLevel.NONE
    """The most serious `AlertLevel` that the owner has been told of."""
    is_in_the_work: bool = False
    """Whether the work itself has failed, and not only a precheck or the keeping of a slot."""
    worst: int = AlertLevel.NONE
    """The most serious `AlertLevel` among its runs, whether or not `notify.after` has let the owner be told."""

    @property
    def level(self) -> int:
        return max(self.worst, self.alerted)


@frozen
class Task:
    """A named piece of unattended work, with its latest revision, its grant and its state.

    Its methods return a changed copy, and raise Refused for a move that its state does not allow.
    """

    id: str
    owner: str
    name: str
    revision: Revision
    created_at: datetime
    source: str | None = None
    """The manifest that the task was last applied from."""
    state: State = State.DRAFT
    state_reason: str | None = None
    grant: Grant | None = None
    """The latest unrevoked grant for this revision. It may have expired."""
    next_run_at: datetime | None = None
    planned_at: datetime | None = None
    """What the clock said when `next_run_at` was worked out."""
    resumes_to: State | None = None
    """The state that the task had before it was first interrupted."""
    paused_for: str | None = None
    """Why the task was paused. This is kept while it also needs attention or is a draft again."""
    failures: int = 0
    """Failures in a row that count towards auto-pause."""
    incident: Incident | None = None
    check_at: datetime | None = None
    """When to tell the owner if the task is still a draft or, if it is enabled, has still not succeeded."""
    has_children: bool = False
    learns_next: bool = False
    """Whether its next run is to be watched, in order to learn the permissions that it needs."""

    @property
    def definition(self) -> Definition:
        return self.revision.definition

    @property
    def is_only_tried(self) -> bool:
        """Whether the task has never been applied, and is stored only to hold its trials.

        Its state is `deleted`, so that it holds no name, is in no list, and is removed in time.
        """
        return self.state_reason == _ONLY_TRIED

    @property
    def lapses_at(self) -> datetime | None:
        """When the expiry of the task's grant will make it need attention."""
        can_lapse = self.state in (State.READY, State.ENABLED, State.PAUSED)
        return self.grant.expires_at if self.grant and can_lapse else None

    @property
    def pause_in_words(self) -> str | None:
        return self.paused_for and f"paused {'after failures' if self.paused_for == 'failures' else 'on request'}"

    @property
    def approve_command(self) -> Command:
        """The command to suggest for a draft. It does not end a pause."""
        enables = self.definition.starts_by_itself and not self.paused_for
        return Command("approve", self.name, "--enable" if enables else "")

    def has_live_grant(self, now: datetime) -> bool:
        return self.grant is not None and not self.grant.has_expired(now)

    def require_grant(self, now: datetime) -> Grant:
        """Return the task's grant. Raises Refused if it has none, or if the grant has expired."""
        if self.grant is None:
            review = linked_step("Review it first", Command("approve", self.name))
            raise Refused(f"{self.name} is a draft. " + review, code="not-approved")
        if self.grant.has_expired(now):
            message = linked_step(f"The grant for {self.name} has expired", Command("approve", self.name))
            raise Refused(message, code="grant-expired")
        return self.grant

    def with_revision(self, revision: Revision) -> Self:
        """Return the task with a new revision, which makes it a draft again."""
        check_at = revision.created_at + REMIND_AFTER
        return self._as_draft("changed", revision=revision, check_at=check_at)

    def with_grant(self, grant: Grant) -> Self:
        """Return the task with a new grant. A draft becomes ready, or paused if it was paused before."""
        if self.state is not State.DRAFT:
            return fast_replace(self, grant=grant)
        if self.paused_for:
            return self._move_to(State.PAUSED, self.paused_for, grant=grant, **self._pause_fields)
        return self._move_to(State.READY, grant=grant)

    def as_revoked(self) -> Self:
        return self._as_draft("revoked")

    def as_enabled(self, first_slot: datetime | None, now: datetime) -> Self:
        return self._move_to(State.ENABLED, failures=0).with_watchdog_reset(now).with_next_slot(first_slot, now)

    def with_watchdog_reset(self, now: datetime) -> Self:
        """Return the task with the time of its `expect_success_within` counted afresh from now."""
        within = self.definition.expect_success_within
        return fast_replace(self, check_at=now + within) if within and self.state is State.ENABLED else self

    def with_next_slot(self, slot: datetime | None, now: datetime) -> Self:
        """Return the task with its next slot set, or as completed if its schedule has no slot left."""
        if slot is None and self.definition.schedule:
            return self._move_to(State.COMPLETED)
        return fast_replace(self, next_run_at=slot, planned_at=now if slot else None)

    def as_paused(self, reason: str) -> Self:
        return self._move_to(State.PAUSED, reason, resumes_to=self.resumes_to or self.state, paused_for=reason)

    def as_needing_attention(self, reason: str) -> Self:
        if self.state is State.NEEDS_ATTENTION:
            return fast_replace(self, state_reason=reason)
        resumes_to = self.resumes_to or self.state
        return self._move_to(State.NEEDS_ATTENTION, reason, resumes_to=resumes_to, paused_for=self.paused_for)

    def as_resumed(self, first_slot: datetime | None, now: datetime) -> Self:
        """Return an interrupted task in its earlier state.

        A task that needs attention and was also paused stays paused.
        """
        if self.state is State.NEEDS_ATTENTION and self.paused_for:
            return self.as_paused(self.paused_for)
        if self.resumes_to is State.ENABLED:
            return self.as_enabled(first_slot, now)
        return self._move_to(self.resumes_to or State.READY, failures=0)

    def as_deleted(self) -> Self:
        return self._move_to(State.DELETED)

    def as_only_tried(self) -> Self:
        return self._move_to(State.DELETED, _ONLY_TRIED)

    def as_of(self, now: datetime) -> Self:
        """Return the task with any expiry of its grant applied, whether or not a scheduler has yet recorded that."""
        return self.as_needing_attention("grant-expired") if self.lapses_at and self.lapses_at <= now else self

    @property
    def _pause_fields(self) -> dict[str, Any]:
        return {"paused_for": self.paused_for, "resumes_to": self.resumes_to} if self.paused_for else {}

    def _as_draft(self, reason: str, **changes: Any) -> Self:
        return self._move_to(
            State.DRAFT, reason, grant=None, failures=0, learns_next=False, **self._pause_fields, **changes
        )

    def _move_to(self, state: State, reason: str | None = None, **changes: Any) -> Self:
        if state not in TASK_TRANSITIONS[self.state]:
            raise Refused(f"{self.name} is {self.state}, and cannot become {state} from there.", code="wrong-state")
        cleared: dict[str, Any] = dict.fromkeys(("next_run_at", "planned_at", "resumes_to", "paused_for", "check_at"))
        return fast_replace(self, state=state, state_reason=reason, **(cleared | changes))
