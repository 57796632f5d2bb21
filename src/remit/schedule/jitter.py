"""Jitter: a delay that moves a task's slots, so that tasks with the same schedule do not all start together."""

import hashlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from remit.model.text.durations import format_duration
from remit.schedule.base import CALENDAR_END, CALENDAR_START, SECOND, Schedule


@dataclass(frozen=True, slots=True)
class JitteredSchedule(Schedule):
    """Another schedule's slots, each moved later by `delay`.

    Where the delay would reach the following slot, only its remainder after dividing by that gap is used. So the slots
    keep their order and their number, and tasks are still spread over a gap that is shorter than their jitter.
    """

    plain: Schedule
    delay: timedelta

    def find_plain_slot(self, slot: datetime) -> datetime:
        """Return the slot of the plain schedule that was moved to `slot`."""
        return self._find_latest_plain_slot(slot - self.delay - SECOND, slot) or slot

    def _next_after(self, instant: datetime) -> datetime | None:
        latest = self._find_latest_plain_slot(max(instant - self.delay, CALENDAR_START), instant)
        if latest and (moved := self._move(latest)) > instant:
            return moved
        following = self.plain.next_after(instant)
        return following and self._move(following)

    def _count_slots(self, first: datetime, last: datetime) -> int:
        return self.plain.slots_between(self.find_plain_slot(first), last).count

    def _move(self, slot: datetime) -> datetime:
        return slot + self.delay % ((self.plain.next_after(slot) or CALENDAR_END) - slot)

    def _find_latest_plain_slot(self, after: datetime, until: datetime) -> datetime | None:
        first = self.plain.next_after(after)
        if first is None or first > until:
            return None
        second = self.plain.next_after(first)
        return first if second is None or second > until else self.plain._latest_slot(second, until)


@lru_cache(maxsize=2048)
def _choose_delay(jitter: timedelta, seed: str) -> timedelta:
    # Stored tasks rely on this: another formula would move their slots.
    digest = hashlib.sha256(seed.encode(errors="replace")).digest()
    return int.from_bytes(digest[:8]) % (jitter // SECOND) * SECOND


def add_jitter(schedule: Schedule, jitter: timedelta, seed: str) -> JitteredSchedule:
    """Return the schedule with a delay of less than `jitter`, which depends only on `seed`."""
    description = f"{schedule.description}, with up to {format_duration(jitter)} of jitter"
    return JitteredSchedule(description, schedule.timezone, schedule, _choose_delay(jitter, seed))
