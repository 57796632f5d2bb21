"""The base class of every kind of schedule, and the default for how late a slot may start."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

SECOND = timedelta(seconds=1)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# A year inside what datetime can hold, so that adding an offset or a grace to a slot cannot overflow.
CALENDAR_START = datetime(2, 1, 1, tzinfo=UTC)
CALENDAR_END = datetime(9999, 1, 1, tzinfo=UTC)

SHORTEST_GRACE = timedelta(hours=1)
LONGEST_GRACE = timedelta(hours=6)


@dataclass(frozen=True, slots=True)
class SlotSpan:
    """A stretch of consecutive slots: how many there are, and the last two."""

    count: int
    latest: datetime
    before_latest: datetime | None


@dataclass(frozen=True, slots=True)
class Schedule(ABC):
    """A series of slots, the instants at which a task is due. Slots fall on whole seconds."""

    description: str
    timezone: str
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    """What may surprise in how its text was read, for a preview."""

    def next_after(self, instant: datetime) -> datetime | None:
        """Return the first slot strictly later than `instant`, or None when no slot is left."""
        if instant >= CALENDAR_END:
            return None
        slot = self._next_after(max(instant, CALENDAR_START).astimezone(UTC))
        return slot if slot and slot < CALENDAR_END else None

    def slots_between(self, first: datetime, last: datetime) -> SlotSpan:
        """Count the slots from `first`, itself a slot, up to and including `last`, without visiting each."""
        second = self.next_after(first)
        if second is None or second > last:
            return SlotSpan(1, first, None)
        latest = self._latest_slot(second, min(last, CALENDAR_END))
        if latest == second:
            return SlotSpan(2, second, first)
        return SlotSpan(1 + self._count_slots(second, latest), latest, self._latest_slot(second, latest - SECOND))

    def fixed_time_in(self, start: datetime, end: datetime) -> datetime | None:
        """Return the first wall time in [start, end) that the schedule names as a fixed time.

        A schedule that follows real time through clock changes, such as an interval, has none.
        """
        return None

    @abstractmethod
    def _next_after(self, instant: datetime) -> datetime | None: ...

    @abstractmethod
    def _count_slots(self, first: datetime, last: datetime) -> int:
        """Return the number of slots from one slot to a later one, both included."""

    def _latest_slot(self, slot: datetime, limit: datetime) -> datetime:
        """Return the latest slot up to `limit`, by a binary search from `slot`, which is a slot up to `limit`."""

        def has_no_later_slot(seconds: int) -> bool:
            following = self.next_after(slot + seconds * SECOND)
            return following is None or following > limit

        return slot + bisect_left(range((limit - slot) // SECOND), True, key=has_no_later_slot) * SECOND


def default_grace(schedule: Schedule, slot: datetime) -> timedelta:
    """Return how late `slot` may start if its task does not say: half the time to the next slot, within bounds."""
    following = schedule.next_after(slot)
    if following is None:
        return LONGEST_GRACE
    return min(max((following - slot) / 2, SHORTEST_GRACE), LONGEST_GRACE)
