"""A day's timeline of an owner's tasks: what ran when, and the slots that are still to come."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from itertools import islice

from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.errors import BadInput
from remit.model.outcome import Status
from remit.model.rules.run_filter import get_day_bounds
from remit.model.task import Task
from remit.model.text.search import has_all_words, split_search
from remit.schedule.due import schedule_of
from remit.store.collections.history import RunGroup

_STEP = timedelta(minutes=10)
"""Runs or slots that are closer together than this share a stretch."""
_INSTANT = timedelta(microseconds=1)


@dataclass(frozen=True)
class Stretch:
    """A run, or several in a row with the same status. With no status, it stands for slots that are still to come."""

    began: datetime
    ended: datetime
    status: Status | None = None
    run_count: int = 0
    run_id: str | None = None
    """The id of its run, if it has only one."""


@dataclass(frozen=True)
class TimelineRow:
    task: Task
    stretches: list[Stretch]


@dataclass(frozen=True)
class DayTimeline:
    day: date
    start: datetime
    end: datetime
    counts: Counter[Status]
    """The day's runs of all the tasks that match, whether or not they are among `rows`."""
    task_count: int
    rows: list[TimelineRow]


@needs(Scope.READ)
def get_day_timeline(
    session: Session, day: date | None, zone: tzinfo | None, search: str, *, offset: int, limit: int
) -> DayTimeline:
    """Return a page of the tasks that have runs or slots on a day, by name, but first those with a failure.

    The day is today if it is None. `search` keeps the tasks whose names match it.
    """
    with session.store.read() as tx:
        now, day = tx.now, day or tx.now.astimezone(zone).date()
        start, end = get_day_bounds(day, zone)
        counted = tx.history.count_runs(session.actor.owner, start, end, now)
        planned = tx.tasks.list_planned_before(session.actor.owner, end) if now < end else []
        coming = {task.id: task for task in planned if any(islice(_iterate_slots(task, max(start, now), end), 1))}
        tasks, words = tx.tasks.get_by_ids({task_id for task_id, _, _ in counted} - coming.keys()), split_search(search)
        tasks = {task.id: task for task in (tasks | coming).values() if has_all_words(task.name, words)}
        failed = {task_id for task_id, status, _ in counted if status.is_failure}
        shown = sorted(tasks.values(), key=lambda task: (task.id not in failed, task.name))[offset : offset + limit]
        groups = defaultdict(list)
        for group in tx.history.group_runs([task.id for task in shown], start, end, _STEP, now):
            groups[group.task_id].append(group)
    counts = Counter[Status]()
    for task_id, status, count in counted:
        counts[status] += count * (task_id in tasks)
    rows = [
        TimelineRow(task.as_of(now), [*_join_slots(task, max(start, now), end), *_join_runs(groups[task.id])])
        for task in shown
    ]
    return DayTimeline(day, start, end, +counts, len(tasks), rows)


def _iterate_slots(task: Task, since: datetime, until: datetime) -> Iterator[datetime]:
    """Yield a task's coming slots in a span, passing over those that are less than a step after the last."""
    try:
        if not (task.next_run_at and (schedule := schedule_of(task.definition))):
            return
    except BadInput:
        return  # the scheduler stops such a task, and says why
    slot = task.next_run_at if task.next_run_at >= since else schedule.next_after(since - _INSTANT)
    while slot and slot < until:
        yield slot
        slot = schedule.next_after(slot + _STEP - _INSTANT)


def _join_slots(task: Task, since: datetime, until: datetime) -> list[Stretch]:
    stretches: list[Stretch] = []
    for slot in _iterate_slots(task, since, until):
        is_close = stretches and slot - stretches[-1].ended < 1.5 * _STEP
        stretches.append(Stretch(stretches.pop().began if is_close else slot, slot))
    return stretches


def _join_runs(groups: list[RunGroup]) -> list[Stretch]:
    """Join the groups of one status that follow closely. Failures come last, so that nothing is drawn over them."""
    by_status: dict[Status, list[Stretch]] = defaultdict(list)
    for _, status, began, ended, count, run_id in groups:
        stretches = by_status[status]
        if stretches and began - stretches[-1].ended < _STEP:
            last = stretches.pop()
            stretches.append(Stretch(last.began, max(ended, last.ended), status, last.run_count + count))
        else:
            stretches.append(Stretch(began, ended, status, count, run_id if count == 1 else None))
    order = sorted(by_status, key=lambda status: (status.is_failure, status is not Status.SKIPPED))
    return [stretch for status in order for stretch in by_status[status]]
