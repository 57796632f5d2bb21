"""Writes sets of numbers as cron fields, and finds the two day fields for days that must also be certain weekdays."""

from collections.abc import Set
from itertools import groupby, pairwise

ALL_DAYS = frozenset(range(1, 32))
ALL_WEEKDAYS = frozenset(range(7))
"""Sunday is 0."""

_WEEKDAY_NAMES = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_WEEKS = {f"#{number}": ALL_DAYS & set(range(7 * number - 6, 7 * number + 1)) for number in range(1, 6)}
_WEEKS["l"] = frozenset(range(-7, 0))


def format_values(values: Set[int], low: int, high: int, *, star: bool = True) -> str:
    """Write some of the numbers from `low` to `high` as a cron field. Without `star`, it does not start with `*`."""
    ordered = sorted(values)
    steps = {later - earlier for earlier, later in pairwise(ordered)}
    if len(steps) == 1 and len(ordered) > 3:
        step = steps.pop()
        is_whole = star and ordered[0] == low and ordered[-1] + step > high
        return ("*" if is_whole else f"{ordered[0]}-{ordered[-1]}") + (f"/{step}" if step > 1 else "")
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(map(str, run)) for run in _runs(ordered))


def format_weekdays(weekdays: Set[int]) -> str:
    """Write weekdays by name, as in `mon-fri,sun`."""
    runs = ([_WEEKDAY_NAMES[day % 7] for day in run] for run in _runs(sorted(day or 7 for day in weekdays)))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(run) for run in runs)


def format_day_fields(days: Set[int], weekdays: Set[int]) -> tuple[str, str] | None:
    """Return cron's day of month and day of week for the dates that are in both sets, or None if it cannot say that.

    A negative day counts from the month's end. cron takes either field as enough unless one starts with `*`.
    """
    if days >= ALL_DAYS:
        return "*", "*" if weekdays == ALL_WEEKDAYS else format_weekdays(weekdays)
    weeks = {suffix: week for suffix, week in _WEEKS.items() if week <= days}
    if weekdays != ALL_WEEKDAYS and days == frozenset().union(*weeks.values()):
        return "*", ",".join(f"{_WEEKDAY_NAMES[day]}{suffix}" for day in sorted(weekdays) for suffix in weeks)
    if min(days) < -1:
        return None
    listed = ",".join(filter(None, (format_values(days - {-1}, 1, 31, star=False), "l" if -1 in days else "")))
    if weekdays == ALL_WEEKDAYS:
        return listed, "*"
    if 0 in weekdays:  # every seventh day of the week is Sunday alone
        return listed, f"*/7,{format_weekdays(weekdays - {0})}".rstrip(",")
    if 1 in days:  # and every 31st day of the month is the first alone
        return f"*/31,{listed}", format_weekdays(weekdays)
    return None


def _runs(ordered: list[int]) -> list[list[int]]:
    """Split ascending numbers into runs of consecutive ones."""
    groups = groupby(enumerate(ordered), key=lambda pair: pair[1] - pair[0])
    return [[value for _, value in group] for _, group in groups]
