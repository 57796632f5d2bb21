"""Lists and counts the wall times of a recurring schedule. Time zones play no part here."""

from bisect import bisect_left, bisect_right
from calendar import monthrange
from collections.abc import Container, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Protocol

from remit.schedule.base import CALENDAR_END

_LAST_DAY = CALENDAR_END.date() + timedelta(days=1)
# These 28 years hold every shape that a year can have.
_SAMPLE_YEARS = date(2000, 1, 1), date(2027, 12, 31)


class DayMatcher(Protocol):
    """Tells which dates a schedule runs on. cronsim is asked only this, as its iteration fails at clock changes."""

    @property
    def months(self) -> Container[int]: ...

    def match_day(self, day: date, /) -> bool: ...


@dataclass(frozen=True, slots=True)
class WallTimePattern:
    """A recurring set of wall times: certain minutes of the day, on the days that match."""

    minutes: tuple[int, ...]  # since midnight, ascending
    days: DayMatcher
    first_day: date = date.min

    def ever_matches(self) -> bool:
        """Whether any date matches. None does for 30 February, for example."""
        return any(self._matching_days(*_SAMPLE_YEARS))

    def times_after(self, wall: datetime) -> Iterator[datetime]:
        """Yield the matching wall times that are later than `wall`, in order."""
        today = wall.date()
        for day in self._matching_days(today, _LAST_DAY):
            passed = bisect_right(self.minutes, wall.hour * 60 + wall.minute) if day == today else 0
            for index in range(passed, len(self.minutes)):
                yield datetime.combine(day, time(*divmod(self.minutes[index], 60)))

    def count(self, start: datetime, end: datetime) -> int:
        """Return the number of matching wall times in [start, end), both on whole seconds."""
        if start >= end:
            return 0
        first, last, total = start.date(), end.date(), 0
        for day in self._matching_days(first, last):
            total += self._count_earlier_that_day(end) if day == last else len(self.minutes)
            total -= self._count_earlier_that_day(start) if day == first else 0
        return total

    def _count_earlier_that_day(self, wall: datetime) -> int:
        return bisect_left(self.minutes, wall.hour * 60 + wall.minute + (wall.second > 0))

    def _matching_days(self, first: date, last: date) -> Iterator[date]:
        return list_matching_days(self.days, max(first, self.first_day), last)


def list_matching_days(days: DayMatcher, first: date, last: date) -> Iterator[date]:
    """Yield the days that match from `first` up to and including `last`, in order."""
    for months in range(first.year * 12 + first.month - 1, last.year * 12 + last.month):
        year, month = months // 12, months % 12 + 1
        if month not in days.months:
            continue
        start = first.day if (year, month) == (first.year, first.month) else 1
        end = last.day if (year, month) == (last.year, last.month) else monthrange(year, month)[1]
        yield from filter(days.match_day, (date(year, month, day) for day in range(start, end + 1)))
