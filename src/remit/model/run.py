"""One firing of a task, and one execution of it."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple, Self

from remit.model.advice import rewrite
from remit.model.fast_dataclass import fast_replace
from remit.model.grants.grant import Grant
from remit.model.ids import new_id
from remit.model.outcome import RUN_MOVES, Outcome, Reason, Status
from remit.model.outcome_advice import explain
from remit.model.task import Task
from remit.model.text.storable import storable


class Trigger(StrEnum):
    SCHEDULE = "schedule"
    MANUAL = "manual"
    RECOVERY = "recovery"
    CHAIN = "chain"
    WEBHOOK = "webhook"
    GITHUB = "github"

    @property
    def is_by_hand(self) -> bool:
        return self in (Trigger.MANUAL, Trigger.RECOVERY)

    @property
    def is_event(self) -> bool:
        return self in (Trigger.WEBHOOK, Trigger.GITHUB)


@dataclass(frozen=True)
class Cancellation:
    reason: Reason
    actor: str
    at: datetime


class Event(NamedTuple):
    at: datetime
    name: str
    actor: str | None = None


@dataclass(frozen=True)
class RunExtras:
    """What only a few runs have."""

    events: tuple[Event, ...] = ()
    """Its dealings with people."""
    question: str | None = None
    answer: str | None = None
    incidents: tuple[tuple[str, str], ...] = ()
    """Those further up its chain that led to it: each task's id, and its incident's."""
    had_spare_retry: bool = False
    excerpt: str | None = None
    """What the person who is asked to allow it is shown of the webhook or GitHub event that fired it."""

    def count(self, name: str) -> int:
        return sum(event.name == name for event in self.events)


NO_STORY = RunExtras()


@dataclass(frozen=True)
class Run:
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
    """For a scheduled run, its slot."""
    created_at: datetime
    status: Status = Status.QUEUED
    start_at: datetime | None = None
    """It starts no sooner."""
    start_by: datetime | None = None
    """While it waits for a person, when that wait ends."""
    timed_at: datetime | None = None
    """What the clock said when it began to wait for a time, or for a person."""
    key: str | None = None
    parent: str | None = None
    missed_count: int = 0
    attempts: int = 0
    reserved_for: str | None = None
    """The only worker that may start it."""
    story: RunExtras = NO_STORY
    cancellation: Cancellation | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    so_far: Outcome | None = None
    """While it is live, how its last attempt ended, with the usage of them all."""
    outcome: Outcome | None = None
    message: str | None = None

    @classmethod
    def of(cls, task: Task, trigger: Trigger, origin: str, due_at: datetime, now: datetime) -> Self:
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
        """Whether a worker holds an attempt of it."""
        return self.status is Status.RUNNING or self.awaits_answer

    @property
    def holds_its_key(self) -> bool:
        """Whether a repeat of its key, or of its missed slot, must make no other run.

        One that ended before it started has done nothing, and frees it. But one that a restore ended may have started
        since the backup, and a sender's repeat must not put a rejected run to a person again.
        """
        if self.outcome is None or self.attempts or self.status is Status.AMBIGUOUS:
            return True
        return self.outcome.reason is Reason.REJECTED and self.trigger is not Trigger.RECOVERY

    def started(self, grant: Grant, now: datetime) -> Self:
        started_at = self.started_at or now
        return self._moved(Status.RUNNING, grant_id=grant.id, started_at=started_at, attempts=self.attempts + 1)

    def held_for_approval(self, until: datetime, now: datetime) -> Self:
        held = self._moved(Status.WAITING, start_by=until, timed_at=now, reserved_for=None)
        return held.with_event("approval-requested", now)

    def allowed(self, actor: str, start_by: datetime, now: datetime) -> Self:
        return self._moved(Status.QUEUED, start_by=start_by, timed_at=now).with_event("allowed", now, actor)

    def asking(self, question: str, until: datetime, now: datetime) -> Self:
        return self._moved(Status.WAITING, start_by=until).with_event("asked", now, question=question, answer=None)

    def answered(self, answer: str, actor: str, now: datetime) -> Self:
        return self._moved(Status.RUNNING).with_event("answered", now, actor, answer=answer)

    def retrying(self, so_far: Outcome, at: datetime, start_by: datetime, now: datetime) -> Self:
        return self._moved(Status.RETRYING, so_far=so_far, start_at=at, start_by=start_by, timed_at=now)

    def queued_again(self) -> Self:
        return self._moved(Status.QUEUED)

    def with_event(self, name: str, now: datetime, actor: str | None = None, **changes: Any) -> Self:
        return fast_replace(
            self, story=fast_replace(self.story, events=(*self.story.events, Event(now, name, actor)), **changes)
        )

    def finished(self, outcome: Outcome, now: datetime, *, is_agent: bool = False, manifest: str | None = None) -> Self:
        if outcome.status is Status.CANCELLED and self.cancellation:
            outcome = outcome.because(self.cancellation.reason)
        if outcome.summary:
            outcome = fast_replace(outcome, summary=storable(outcome.summary))
        message = (
            rewrite(explain(outcome, self.task, self.id, is_agent=is_agent, manifest=manifest) or "", storable) or None
        )
        missed = max(1, self.missed_count) if outcome.status is Status.MISSED else 0
        return self._moved(
            outcome.status, outcome=outcome, so_far=None, message=message, missed_count=missed, finished_at=now
        )

    def _moved(self, status: Status, **changes: Any) -> Self:
        if status not in RUN_MOVES.get(self.status, ()):
            raise ValueError(f"run {self.id} cannot go from {self.status} to {status}")
        return fast_replace(self, status=status, **changes)


@dataclass(frozen=True)
class Attempt:
    lease: str
    """Only who holds this can settle the attempt."""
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
