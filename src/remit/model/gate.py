"""The one gate. Every run passes it when it is fired, and again in the transaction that starts it."""

from datetime import datetime, timedelta

from remit.model.outcome import Outcome, Reason, Status
from remit.model.run import Run, Trigger
from remit.model.task import State, Task

UNATTENDED = timedelta(seconds=10)
"""A scheduler acts on a deadline well within this. Anything left longer had no scheduler."""


def through_gate(run: Run, task: Task, *, busy: bool, now: datetime) -> Run:
    """The run as it was if it may go on, else finished with the reason. `busy`: another run is ahead of it."""
    reason = _objection(run, task, busy, now) if run.status is Status.QUEUED else None
    return run.finished(Outcome(reason), now) if reason else run


def _objection(run: Run, task: Task, busy: bool, now: datetime) -> Reason | None:
    if task.state is State.DELETED:
        return Reason.DELETED
    if run.revision != task.revision.number:
        return Reason.SUPERSEDED
    if task.grant is None:
        return Reason.GRANT_REVOKED
    if task.grant.has_expired(now):
        return Reason.GRANT_EXPIRED
    # A one-shot is completed from the moment its slot is fired.
    if run.trigger is Trigger.SCHEDULE and task.state not in (State.ENABLED, State.COMPLETED):
        return Reason.PAUSED
    if run.start_by is not None and now > run.start_by:
        return Reason.SCHEDULER_DOWN if now - run.start_by > UNATTENDED else Reason.NO_CAPACITY
    return Reason.OVERLAP if busy else None
