"""A run, which is one firing of a task, and an attempt, which is one execution of a run."""

from collections.abc import Mapping
from dataclasses import field
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple, Self

from remit.model.advice import rewrite
from remit.model.fast_dataclass import fast_replace, frozen
from remit.model.grants.grant import Grant
from remit.model.ids import new_id
from remit.model.outcome import RUN_TRANSITIONS, Outcome, Reason, Status
from remit.model.outcome_advice import adapt_to_trial, explain_outcome
from remit.model.parameters import ParameterValue
from remit.model.task import Task
from remit.model.text.storable import make_storable


# What fired a run. `recovery` is a missed slot that a person ran by hand, `learn` a run that is watched to learn its
# permissions, and `trial` a run of a definition that has not been applied. A docstring would show in the API.
class Trigger(StrEnum):
    SCHEDULE = "schedule"
    MANUAL = "manual"
    RECOVERY = "recovery"
    CHAIN = "chain"
    WEBHOOK = "webhook"
    GITHUB = "github"
    LEARN = "learn"
    TRIAL = "trial"
    REPLY = "reply"

    @property
    def is_by_hand(self) -> bool:
        return self in (Trigger.MANUAL, Trigger.RECOVERY, Trigger.REPLY, Trigger.LEARN, Trigger.TRIAL)

    @property
    def has_own_grant(self) -> bool:
        """Whether a person allowed such a run by itself. It runs once, and nothing follows from it for its task."""
        return self in (Trigger.LEARN, Trigger.TRIAL)

    @property
    def is_event(self) -> bool:
        return self in (Trigger.WEBHOOK, Trigger.GITHUB)


@frozen
class Cancellation:
    """A request to cancel a run: why, by whom and when."""

    reason: Reason
    actor: str
    at: datetime


class RunEvent(NamedTuple):
    """One step in a run's dealings with people, such as `allowed` or `asked`."""

    at: datetime
    name: str
    actor: str | None = None


@frozen
class RunExtras:
    """The details that only a few runs have. They are stored together as JSON, under these fields' names."""

    events: tuple[RunEvent, ...] = ()
    """The run's dealings with people, oldest first."""
    question: str | None = None
    answer: str | None = None
    incidents: tuple[tuple[str, str], ...] = ()
    """The incidents further up the run's chain that led to it, each as a task's id and an incident's id."""
    had_spare_retry: bool = False
    """Whether the run has had its one extra retry for a service that was unavailable."""
    excerpt: str | None = None
    """The part of the event that fired the run which is shown to the person who is asked to allow it."""
    parameters: Mapping[str, ParameterValue] = field(default_factory=dict)
    """The value of each of its task's parameters, which all of its attempts get."""
    tried: str | None = None
    """The manifest that a trial's definition came from, if it came from one."""
    reply: str | None = None
    """The words that began the run, if it is a reply. They are the owner's, unless there is a `commenter`."""
    commenter: str | None = None
    """The GitHub login of the person whose comment is the reply."""
    subject: str | None = None
    """The pull request on which a comment began the run or its conversation, as `acme/shop#12`."""
    fork_commit: str | None = None
    """The commit of a fork that the run works on. Such a run has no secrets."""

    def count(self, name: str) -> int:
        """Count the events that have this name."""
        return sum(event.name == name for event in self.events)


NO_EXTRAS = RunExtras()


@frozen
class Run:
    """One firing of a task.

    Its methods return a changed copy, and raise ValueError for a move that its status forbids.
    """

    id: str
    task_id: str
    task: str
    owner: str
    revision: int
    grant_id: str | None
    trigger: Trigger
    origin: str
    """Who or what fired it."""
    due_at: datetime
    """When the run was due. For a scheduled run, this is its slot."""
    created_at: datetime
    status: Status = Status.QUEUED
    start_at: datetime | None = None
    """The earliest time at which the run may start."""
    start_by: datetime | None = None
    """The latest time at which the run may start. While it waits for a person, this is when that wait ends."""
    timed_at: datetime | None = None
    """What the clock said when the run began to wait for a time, or for a person."""
    key: str | None = None
    """The idempotency key, by which a repeat of the same event or request makes no second run."""
    parent: str | None = None
    """The id of the run that this one follows in a chain, or replies to."""
    missed_count: int = 0
    """How many missed slots this record stands for."""
    attempts: int = 0
    reserved_for: str | None = None
    """The id of the only worker that may start the run."""
    extras: RunExtras = NO_EXTRAS
    """The run's approvals, questions and other rare details. The field is named after its column."""
    cancellation: Cancellation | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    so_far: Outcome | None = None
    """The outcome of a live run's last attempt, with the usage of all its attempts."""
    outcome: Outcome | None = None
    message: str | None = None
    """The explanation of a finished run, with advice on what to do."""

    @classmethod
    def for_task(cls, task: Task, trigger: Trigger, origin: str, due_at: datetime, now: datetime) -> Self:
        """Make a queued run of a task's current revision."""
        grant_id = task.grant.id if task.grant else None
        return cls(
            new_id(), task.id, task.name, task.owner, task.revision.number, grant_id, trigger, origin, due_at, now
        )

    @property
    def awaits_approval(self) -> bool:
        return self.status is Status.WAITING and not self.attempts

    @property
    def awaits_answer(self) -> bool:
        return self.status is Status.WAITING and self.attempts > 0

    @property
    def is_executing(self) -> bool:
        """Whether a worker holds an attempt of the run."""
        return self.status is Status.RUNNING or self.awaits_answer

    @property
    def is_trial(self) -> bool:
        """Whether the run only tries a definition out, so that Remit must act on nothing that it produces."""
        return self.trigger is Trigger.TRIAL

    @property
    def is_reply(self) -> bool:
        """Whether the run continues its parent's conversation, for its owner or for a comment on GitHub."""
        return self.extras.reply is not None

    @property
    def is_learning(self) -> bool:
        """Whether the run's first attempt is watched, in order to learn the permissions that its task needs."""
        return self.trigger is Trigger.LEARN or bool(self.extras.events and self.extras.count("watched"))

    @property
    def holds_its_key(self) -> bool:
        """Whether a repeat of the run's key, or of its missed slot, must make no other run.

        A run that ended before it started has done nothing, and frees its key. But a run that a restore ended may have
        started since the backup, and a sender's repeat must not put a rejected run to a person again.
        """
        if self.outcome is None or self.attempts or self.status is Status.AMBIGUOUS:
            return True
        return self.outcome.reason is Reason.REJECTED and self.trigger is not Trigger.RECOVERY

    def as_running(self, grant: Grant, now: datetime) -> Self:
        started_at = self.started_at or now
        return self._move_to(Status.RUNNING, grant_id=grant.id, started_at=started_at, attempts=self.attempts + 1)

    def as_awaiting_approval(self, until: datetime, now: datetime) -> Self:
        held = self._move_to(Status.WAITING, start_by=until, timed_at=now, reserved_for=None)
        return held.with_event("approval-requested", now)

    def as_allowed(self, actor: str, start_by: datetime, now: datetime) -> Self:
        return self._move_to(Status.QUEUED, start_by=start_by, timed_at=now).with_event("allowed", now, actor)

    def as_awaiting_answer(self, question: str, until: datetime, now: datetime) -> Self:
        return self._move_to(Status.WAITING, start_by=until).with_event("asked", now, question=question, answer=None)

    def as_answered(self, answer: str, actor: str, now: datetime) -> Self:
        return self._move_to(Status.RUNNING).with_event("answered", now, actor, answer=answer)

    def as_retrying(self, so_far: Outcome, at: datetime, start_by: datetime, now: datetime) -> Self:
        return self._move_to(Status.RETRYING, so_far=so_far, start_at=at, start_by=start_by, timed_at=now)

    def as_requeued(self) -> Self:
        return self._move_to(Status.QUEUED)

    def with_parameters(self, values: Mapping[str, ParameterValue]) -> Self:
        return fast_replace(self, extras=fast_replace(self.extras, parameters=values)) if values else self

    def with_event(self, name: str, now: datetime, actor: str | None = None, **changes: Any) -> Self:
        """Return the run with an event recorded, and with any other changes to its `RunExtras`."""
        return fast_replace(
            self, extras=fast_replace(self.extras, events=(*self.extras.events, RunEvent(now, name, actor)), **changes)
        )

    def as_finished(
        self, outcome: Outcome, now: datetime, *, is_agent: bool = False, manifest: str | None = None
    ) -> Self:
        """Return the run as ended with this outcome, and with its message written.

        `manifest` is the file that the task was applied from, for the advice to name.
        """
        if outcome.status is Status.CANCELLED and self.cancellation:
            outcome = outcome.with_reason(self.cancellation.reason)
        if outcome.summary:
            outcome = fast_replace(outcome, summary=make_storable(outcome.summary))
        manifest = self.extras.tried if self.is_trial else manifest
        explanation = explain_outcome(outcome, self.task, self.id, is_agent=is_agent, manifest=manifest)
        if explanation and self.is_trial:
            explanation = adapt_to_trial(explanation, outcome, self.task, manifest)
        message = rewrite(explanation, make_storable) if explanation else None
        missed = max(1, self.missed_count) if outcome.status is Status.MISSED else 0
        return self._move_to(
            outcome.status, outcome=outcome, so_far=None, message=message, missed_count=missed, finished_at=now
        )

    def _move_to(self, status: Status, **changes: Any) -> Self:
        if status not in RUN_TRANSITIONS.get(self.status, ()):
            raise ValueError(f"run {self.id} cannot go from {self.status} to {status}")
        return fast_replace(self, status=status, **changes)


@frozen
class Attempt:
    """One execution of a run, by one worker."""

    lease: str
    """The attempt's random id, which a worker must hold in order to settle it."""
    run_id: str
    number: int
    worker: str
    started_at: datetime
    ended_at: datetime | None = None
    status: Status = Status.RUNNING
    reason: Reason | None = None
    exit_code: int | None = None
    pool: str | None = None
    node: str | None = None
