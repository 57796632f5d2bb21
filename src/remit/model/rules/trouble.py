"""Decides whether a task needs its owner, from the task's own state. Reading or dismissing a notice changes nothing."""

from datetime import datetime
from enum import StrEnum

from remit.model.rules.gate import UNATTENDED_AFTER
from remit.model.task import AlertLevel, State, Task


# What is wrong with a task, the most serious first. A docstring would show in the API.
class Trouble(StrEnum):
    STOPPED = "stopped"
    AUTO_PAUSED = "auto-paused"
    FAILING = "failing"
    OVERDUE = "overdue"
    CAPPED = "capped"


def find_trouble(task: Task, now: datetime) -> Trouble | None:
    """Return what is wrong with a task, if anything.

    A task that a person has paused or deleted has been dealt with, and a draft waits for its review instead.
    """
    task = task.as_of(now)
    if task.state is State.NEEDS_ATTENTION:
        return Trouble.STOPPED
    if task.state is State.PAUSED:
        return Trouble.AUTO_PAUSED if task.paused_for == "failures" else None
    if task.state in (State.DRAFT, State.DELETED):
        return None
    incident = task.incident
    if incident and (incident.is_in_the_work or incident.level >= AlertLevel.FAILURE):
        return Trouble.FAILING
    if has_passed_deadline(task, now):
        return Trouble.OVERDUE
    if incident is None:
        return None
    return Trouble.CAPPED if incident.level == AlertLevel.LIMIT else Trouble.OVERDUE


def has_passed_deadline(task: Task, now: datetime) -> bool:
    """Whether a task's slot, or its `expect_success_within`, has passed with no scheduler there to act on it."""
    deadlines = (task.next_run_at, task.check_at) if task.state is State.ENABLED else ()
    return any(deadline and now - deadline > UNATTENDED_AFTER for deadline in deadlines)
