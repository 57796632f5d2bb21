"""One firing of a task, and one execution of it."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Self

from remit.model.advice import explain
from remit.model.grant import Grant
from remit.model.ids import new_id
from remit.model.outcome import RUN_MOVES, Outcome, Reason, Status
from remit.model.task import Task
from remit.model.text import storable
from remit.model.values import replace


class Trigger(StrEnum):
    SCHEDULE = "schedule"
    MANUAL = "manual"
    RECOVERY = "recovery"


@dataclass(frozen=True)
class Cancellation:
    reason: Reason
    actor: str
    at: datetime


@dataclass(frozen=True)
class Run:
    id: str
    task_id: str
    task: str
    revision: int
    grant_id: str | None
    trigger: Trigger
    origin: str
    """Who fired it."""
    due_at: datetime
    """For a scheduled run, its slot."""
    created_at: datetime
    status: Status = Status.QUEUED
    start_by: datetime | None = None
    key: str | None = None
    parent: str | None = None
    missed_count: int = 0
    reserved_for: str | None = None
    """The only worker that may start it."""
    cancellation: Cancellation | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    outcome: Outcome | None = None
    message: str | None = None

    @classmethod
    def of(cls, task: Task, trigger: Trigger, origin: str, due_at: datetime, now: datetime) -> Self:
        grant_id = task.grant.id if task.grant else None
        return cls(new_id(), task.id, task.name, task.revision.number, grant_id, trigger, origin, due_at, now)

    def started(self, grant: Grant, now: datetime) -> Self:
        return replace(self, status=self._checked(Status.RUNNING), grant_id=grant.id, started_at=now)

    def finished(self, outcome: Outcome, now: datetime, *, is_agent: bool = False) -> Self:
        if outcome.status is Status.CANCELLED and self.cancellation:
            outcome = outcome.because(self.cancellation.reason)
        if outcome.summary:
            outcome = replace(outcome, summary=storable(outcome.summary))
        message = storable(explain(outcome, self.task, self.id, is_agent=is_agent) or "") or None
        status = self._checked(outcome.status)
        missed = max(1, self.missed_count) if status is Status.MISSED else 0
        return replace(self, status=status, outcome=outcome, message=message, missed_count=missed, finished_at=now)

    def _checked(self, status: Status) -> Status:
        if status not in RUN_MOVES.get(self.status, ()):
            raise ValueError(f"run {self.id} cannot go from {self.status} to {status}")
        return status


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
