"""Finds a task's next slot, and turns the slots that have come due into runs, so that each is accounted for."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from remit.model.access.actor import SCHEDULER
from remit.model.advice import timestamp
from remit.model.definition import Definition
from remit.model.fast_dataclass import fast_replace
from remit.model.outcome import Outcome, Reason
from remit.model.run import Run, Trigger
from remit.model.task import Task
from remit.schedule import Schedule, default_grace, parse_schedule
from remit.schedule.jitter import add_jitter

IN_THE_PAST = "that time has passed, so the task would never run."
"""The error for a definition that `is_set_in_the_past`."""


def schedule_of(definition: Definition) -> Schedule | None:
    """Return the task's schedule, whose slots have its jitter in them."""
    if not definition.schedule:
        return None
    schedule = parse_schedule(definition.schedule, definition.timezone)
    return add_jitter(schedule, definition.jitter, definition.jitter_seed or "") if definition.jitter else schedule


def next_slot(definition: Definition, after: datetime) -> datetime | None:
    schedule = schedule_of(definition)
    return schedule.next_after(after) if schedule else None


def is_spent(definition: Definition, now: datetime) -> bool:
    """Whether a task has a schedule with no slot left."""
    return bool(definition.schedule) and next_slot(definition, now) is None


def grace_for(definition: Definition, schedule: Schedule, slot: datetime) -> timedelta:
    """Return how late `slot` may start: the task's own grace, or the default."""
    return definition.grace or default_grace(schedule, slot)


def due_runs(task: Task, now: datetime, latest_used: datetime | None = None) -> list[Run]:
    """Return the runs to record for the task's slots that are due by `now`.

    The latest slot gets a queued run if it is within its grace. All other slots share one missed run, which comes
    first. `latest_used` is the latest slot that has already had a run.
    """
    if task.next_run_at is None or task.next_run_at > now or not (schedule := schedule_of(task.definition)):
        return []
    first: datetime | None = task.next_run_at
    # If the clock was set back and then corrected, `next_run_at` may lie before used slots or the task's creation.
    # It may also be a used slot if the task was enabled again just after that slot was claimed ahead of time.
    skip_through = [task.created_at] if task.next_run_at < task.created_at <= now else []
    skip_through += [latest_used] if latest_used and task.next_run_at <= latest_used <= now else []
    if skip_through:
        first = schedule.next_after(max(skip_through))
    if first is None or first > now:
        return []
    span = schedule.slots_between(first, now)
    start_by = span.latest + grace_for(task.definition, schedule, span.latest)
    if now > start_by:
        return [_missed_run(task, first, span.latest, span.count, now)]
    latest = fast_replace(Run.for_task(task, Trigger.SCHEDULE, SCHEDULER, span.latest, now), start_by=start_by)
    if span.before_latest:
        return [_missed_run(task, first, span.before_latest, span.count - 1, now), latest]
    return [latest]


def describe_slots(task: Task, first: datetime, latest: datetime, count: int) -> str:
    """Return the words for `count` slots, in the message of the one run that stands for them all."""
    if count == 1:
        return "this slot"
    zone = ZoneInfo(task.definition.timezone)
    return f"{count:,} slots, from " + timestamp(first, zone) + " to " + timestamp(latest, zone)


def _missed_run(task: Task, first: datetime, latest: datetime, count: int, now: datetime) -> Run:
    run = fast_replace(Run.for_task(task, Trigger.SCHEDULE, SCHEDULER, latest, now), missed_count=count)
    detail = "No scheduler was running for " + describe_slots(task, first, latest, count) + "."
    return run.as_finished(Outcome(Reason.SCHEDULER_DOWN, detail), now)


def is_set_in_the_past(old: Definition | None, new: Definition, now: datetime) -> bool:
    """Whether `new` changes the schedule to one with no slot left.

    An unchanged schedule passes, so that a one-shot which has run may stay in its manifest.
    """
    is_new = old is None or (old.schedule, old.timezone) != (new.schedule, new.timezone)
    return is_new and bool(new.schedule) and next_slot(new, now) is None
