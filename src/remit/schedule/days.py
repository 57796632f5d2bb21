"""The days on which a schedule in English runs: weekdays, places in the month, and every so many weeks or months."""

from calendar import monthrange
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, cached_property
from typing import Literal, Self

from remit.model.errors import BadInput
from remit.schedule.base import CALENDAR_END
from remit.schedule.pattern import list_matching_days

Unit = Literal["day", "week", "month", "year"]

ALL_MONTHS = frozenset(range(1, 13))
ALL_WEEKDAYS = frozenset(range(7))
"""Monday is 0, as for `date.weekday`."""
MONDAY_TO_FRIDAY = frozenset(range(5))


@dataclass(frozen=True)
class DaySet:
    """The days that are on these weekdays in these months, or only the one at `position` among them in each month.

    So position 15 among all weekdays is the 15th, and position -1 among Fridays is the last Friday.
    """

    weekdays: frozenset[int] = ALL_WEEKDAYS
    months: frozenset[int] = ALL_MONTHS
    position: int | None = None
    or_last: bool = False
    """Whether a month that is too short for the position has its last day instead."""

    def contains(self, day: date) -> bool:
        if day.month not in self.months or day.weekday() not in self.weekdays:
            return False
        if self.position is None:
            return True
        candidates = _list_days_on(self.weekdays, *monthrange(day.year, day.month))
        if abs(self.position) > len(candidates):
            return self.or_last and day.day == candidates[-1]
        return day.day == candidates[self.position - 1 if self.position > 0 else self.position]


@dataclass(frozen=True)
class CalendarDays:
    """The days in any of some sets, in every `count`th day, week, month or year. Weeks begin on Monday."""

    sets: tuple[DaySet, ...]
    unit: Unit = "day"
    count: int = 1
    first_day: date = date.min
    """The first day that matches, from whose week, month or year the others are counted."""

    @cached_property
    def months(self) -> frozenset[int]:
        return frozenset(month for days in self.sets for month in days.months)

    def match_day(self, day: date) -> bool:
        if self.count > 1 and (self._number_period(day) - self._number_period(self.first_day)) % self.count:
            return False
        return day >= self.first_day and any(days.contains(day) for days in self.sets)

    def starting(self, start: date) -> Self:
        """Return these days, counted from the first of them that is on or after `start`."""
        first_day = next(list_matching_days(CalendarDays(self.sets), start, CALENDAR_END.date()), None)
        if first_day is None:
            raise BadInput(f"That schedule never fires: it has no day from {start} on.")
        return replace(self, first_day=first_day)

    def _number_period(self, day: date) -> int:
        if self.unit == "day":
            return day.toordinal()
        if self.unit == "week":
            return (day.toordinal() - 1) // 7
        return day.year * 12 + day.month if self.unit == "month" else day.year


@cache
def _list_days_on(weekdays: frozenset[int], first_weekday: int, length: int) -> tuple[int, ...]:
    """List the days that are on these weekdays, in a month of this length which begins on `first_weekday`."""
    return tuple(day for day in range(1, length + 1) if (first_weekday + day - 1) % 7 in weekdays)
