"""Turns the slots that have come due for a task into runs, so that each is accounted for."""

from datetime import datetime, timedelta

from remit.model.access.actor import SCHEDULER
from remit.model.definition import Definition
from remit.model.fast_dataclass import fast_replace
from remit.model.outcome import Outcome, Reason
from remit.model.run import Run, Trigger
from remit.model.task import Task
from remit.schedule import Schedule, default_grace, parse_schedule

IN_THE_PAST = "that time has passed, so the task would never run."


def schedule_of(definition: Definition) -> Schedule | None:
    return parse_schedule(definition.schedule, definition.timezone) if definition.schedule else None


def next_slot(definition: Definition, after: datetime) -> datetime | None:
    schedule = schedule_of(definition)
    return schedule.next_after(after) if schedule else None


def grace_for(definition: Definition, schedule: Schedule, slot: datetime) -> timedelta:
    return definition.grace or default_grace(schedule, slot)


def due_runs(task: Task, now: datetime, latest_used: datetime | None = None) -> list[Run]:
    """One missed run for all slots that are too late, then a queued one for the latest if it is within its grace."""
    if task.next_run_at is None or task.next_run_at > now or not (schedule := schedule_of(task.definition)):
        return []
    first: datetime | None = task.next_run_at
    # After a clock was set back and then right, the plan lies before slots that are done with, or before the task.
    # So does that of a task that is enabled again just after its slot was claimed ahead.
    done = [task.created_at] if task.next_run_at < task.created_at <= now else []
    done += [latest_used] if latest_used and task.next_run_at <= latest_used <= now else []
    if done:
        first = schedule.next_after(max(done))
    if first is None or first > now:
        return []
    span = schedule.slots_between(first, now)
    start_by = span.latest + grace_for(task.definition, schedule, span.latest)
    if now > start_by:
        return [_missed(task, span.latest, span.count, now)]
    latest = fast_replace(Run.of(task, Trigger.SCHEDULE, SCHEDULER, span.latest, now), start_by=start_by)
    return [_missed(task, span.before_latest, span.count - 1, now), latest] if span.before_latest else [latest]


def these_slots(count: int) -> str:
    """In the message of a run that stands for them all."""
    return "this slot" if count == 1 else f"{count:,} slots, of which this is the latest"


def _missed(task: Task, latest: datetime, count: int, now: datetime) -> Run:
    run = fast_replace(Run.of(task, Trigger.SCHEDULE, SCHEDULER, latest, now), missed_count=count)
    return run.finished(Outcome(Reason.SCHEDULER_DOWN, f"No scheduler was running for {these_slots(count)}."), now)


def is_set_in_the_past(old: Definition | None, new: Definition, now: datetime) -> bool:
    """A spent one-shot may stay in its manifest, so only a time that is new must lie ahead."""
    is_new = old is None or (old.schedule, old.timezone) != (new.schedule, new.timezone)
    return is_new and bool(new.schedule) and next_slot(new, now) is None
