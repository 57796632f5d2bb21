"""Describes the days of a schedule in English, and points out those that some months or years lack."""

from datetime import date
from itertools import groupby

from remit.schedule.cronfields import MONTH, WEEKDAYS
from remit.schedule.days import ALL_MONTHS, ALL_WEEKDAYS, MONDAY_TO_FRIDAY, CalendarDays, DaySet
from remit.schedule.words import format_ordinal, join_words

_WEEKDAY_NAMES = [name.capitalize() for name in (*WEEKDAYS[1:], WEEKDAYS[0])]
_MONTH_NAMES = ["", *(name.capitalize() for name in MONTH.names)]
_SMALL_ORDINALS = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth"}


def describe_days(days: CalendarDays) -> str:
    """Return words to follow a time of day, such as `on Monday, every 2 weeks, starting 2027-01-04`."""
    groups = [_describe_sets(list(sets), days.count) for _, sets in groupby(days.sets, lambda each: each.months)]
    parts = [join_words(groups)] if days.unit != "day" or days.count == 1 else []
    parts += [f"every {days.count} {days.unit}s"] if days.count > 1 else []
    parts += [f"starting {days.first_day}"] if days.first_day != date.min else []
    return ", ".join(parts)


def list_day_notes(days: CalendarDays) -> tuple[str, ...]:
    """Return a note for each day that is not in every one of its months."""
    notes = []
    for each in days.sets:
        shortest = min(28 if month == 2 else 30 if month in (4, 6, 9, 11) else 31 for month in each.months)
        if abs(each.position or 0) > {1: 4, 5: 20, 7: shortest}.get(len(each.weekdays), 0):
            result = "it runs on the last day" if each.or_last else "there is no run for it"
            notes.append(f"In a month with no {_describe_position(each)} {_name_day(each)}, {result}.")
    return tuple(notes)


def _describe_sets(sets: list[DaySet], count: int) -> str:
    """Describe sets of days that have the same months."""
    first = sets[0]
    months = None if first.months == ALL_MONTHS else _describe_runs(first.months, _MONTH_NAMES)
    if first.position is None:
        weekdays = _describe_runs(first.weekdays, _WEEKDAY_NAMES)
        return ("every day" if first.weekdays == ALL_WEEKDAYS else f"on {weekdays}") + (
            f" in {months}" if months else ""
        )
    if len(first.months) == 1 and all(each.weekdays == ALL_WEEKDAYS and (each.position or 0) > 0 for each in sets):
        return f"on {join_words([str(each.position) for each in sets])} {months}" + " every year" * (count == 1)
    places = [
        join_words([f"the {_describe_position(each)}" for each in alike]) + f" {noun}"
        for noun, alike in groupby(sets, _name_day)
    ]
    is_one_number = len(sets) == 1 and first.weekdays == ALL_WEEKDAYS and first.position > 0 and count == 1
    return f"on {join_words(places)} of {months or ('every month' if is_one_number else 'the month')}"


def _describe_position(days: DaySet) -> str:
    position = days.position or 0
    ordinal = _SMALL_ORDINALS.get(abs(position)) or format_ordinal(abs(position))
    return ordinal if position > 0 else "last" if position == -1 else f"{ordinal} last"


def _name_day(days: DaySet) -> str:
    return {ALL_WEEKDAYS: "day", MONDAY_TO_FRIDAY: "weekday"}.get(days.weekdays) or _WEEKDAY_NAMES[min(days.weekdays)]


def _describe_runs(numbers: frozenset[int], names: list[str]) -> str:
    """List the numbers' names, with three or more in a row as a range."""
    parts = []
    for _, pairs in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
        run = [names[number] for _, number in pairs]
        parts += [f"{run[0]} through {run[-1]}"] if len(run) > 2 else run
    return join_words(parts)
