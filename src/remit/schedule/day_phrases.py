"""Parses the part of a phrase that names days: `mon,thu`, `1st monday of the month`, `every 2 weeks on friday`."""

import re
from dataclasses import dataclass, replace
from datetime import date
from typing import cast

from remit.model.errors import BadInput
from remit.schedule.cronfields import MONTH, WEEKDAY
from remit.schedule.days import ALL_MONTHS, ALL_WEEKDAYS, MONDAY_TO_FRIDAY, CalendarDays, DaySet, Unit
from remit.schedule.words import MONTH_NAME, ORDINAL_ENDING, RANGE, SEPARATOR, WEEKDAY_NAME, cut_match, format_ordinal

_MOST = {"day": 3650, "week": 520, "month": 120, "year": 10}
_ADVERBS = {"daily": "day", "weekly": "week", "monthly": "month", "quarterly": "quarter", "yearly": "year"}
_SHORT_UNITS = {"d": "day", "w": "week", "wk": "week", "mo": "month", "y": "year", "yr": "year"}
_GROUPS = {"weekday": MONDAY_TO_FRIDAY, "weekend": frozenset((5, 6))}

_PERIOD = re.compile(
    r"\b(?:(?:of |in )?every (?:(?P<count>[0-9]{1,9}) ?)?(?P<unit>day|week|month|quarter|year|d|w|wk|mo|y|yr)s?"
    rf"|(?P<adverb>{'|'.join(_ADVERBS)}))\b"
)
_OF_PERIOD = re.compile(r"\b(?:of|in) (?:the |a )?(?P<unit>month|quarter|year)\b")
_EXCEPT = re.compile(
    rf"\b(?:except|excluding|but not|but|not)(?: for)?(?: on| in)? "
    rf"(?P<names>(?:{SEPARATOR}|{RANGE}|{WEEKDAY_NAME}|{MONTH_NAME}|week(?:day|end)s?)+)"
)
_MONTH_RANGE = rf"{MONTH_NAME}(?:{RANGE}{MONTH_NAME})?"
_IN_MONTHS = re.compile(
    rf"\b(?:of|in|during|from(?= {MONTH_NAME}{RANGE})) (?:every )?"
    rf"(?P<names>{_MONTH_RANGE}(?:{SEPARATOR}{_MONTH_RANGE})*)(?! [0-9])"
)
_FILLER = re.compile(rf"\b(?:every|on|the|only|from(?= {WEEKDAY_NAME}{RANGE}))\b ?")
_NUMBER = rf"(?P<number>[0-9]{{1,2}})(?P<ending>{ORDINAL_ENDING})?"
_POSITION = re.compile(
    rf"(?:day )?(?:{_NUMBER}|(?:(?P<back>[0-9]{{1,2}}){ORDINAL_ENDING} )?last)(?: (?P<noun>[a-z]+))?"
)
_NUMBER_RANGE = re.compile(rf"(?:days? )?([0-9]{{1,2}}){ORDINAL_ENDING}?{RANGE}([0-9]{{1,2}}){ORDINAL_ENDING}?")
_DATE = re.compile(rf"(?:(?P<before>{MONTH_NAME}) )?{_NUMBER}(?: (?:of )?(?P<after>{MONTH_NAME}))?")


@dataclass(frozen=True)
class DayPhrase:
    """The days that a phrase names, before its start is taken into account."""

    sets: tuple[DaySet, ...]
    """Empty if the phrase gives only an interval, such as `every 3 months`, and leaves the day to its start."""
    unit: Unit
    count: int
    has_number: bool = False
    """Whether the interval was written with a number, as `every 1 month` is and `monthly` is not."""

    def to_days(self, start: date | None) -> CalendarDays:
        days = CalendarDays(self.sets, self.unit, self.count)
        if start is None:
            return days
        return replace(days, sets=self.sets or (_find_days_like(start, self.unit),)).starting(start)


def parse_days(text: str, times: str) -> DayPhrase:
    """Parse normalized words that name days. `times` ends each spelling that an error offers, as `at 9:00` does."""
    _refuse_ambiguous_days(text, times)
    says_every = "every" in text.split()
    left_out, rest = _cut_names(_EXCEPT, text)
    period, count, has_number, rest = _cut_period(rest)
    in_months, rest = _cut_names(_IN_MONTHS, rest) if not _is_list_of_dates(rest) else (None, rest)
    rest = _FILLER.sub("", rest).strip(" ,")
    months = _parse_months(in_months) if in_months else ALL_MONTHS
    if _is_list_of_dates(rest):
        if not (period or says_every):
            raise BadInput(f"To run on {rest!r} each year, write 'yearly on {rest} {times}'.")
        sets, unit = _parse_dates(rest), "year"
    elif re.match(r"[0-9]|last\b|days? (?:[0-9]|last)", rest):
        positions = _parse_positions(rest)  # first, so that only a spelling that works is offered
        if not (period or in_months or (says_every and not rest.split()[-1].isdigit())):
            raise BadInput(f"To run on {rest!r} each month, write 'monthly on {rest} {times}'.")
        sets = _place_in_period(positions, months, period, text)
        unit = "year" if period == "year" else "month"
    elif rest not in ("", "day", "days"):
        if period in ("month", "quarter", "year"):
            raise BadInput(f"{text!r} does not say which. Write such as 'first monday of the {period} {times}'.")
        sets, unit = (DaySet(_parse_weekdays(rest, text), months),), "week"
    elif period == "day" or (not period and (rest or not in_months)):
        sets, unit = (DaySet(months=months),), "day"
    elif period in ("week", "month", "year") and not (in_months or left_out):
        return DayPhrase((), cast(Unit, period), count, has_number)
    else:
        example = "quarterly on 1" if period == "quarter" else f"monthly on 1 in {in_months or 'jan,jul'}"
        raise BadInput(f"Say which days, as in '{example} {times}'.")
    if left_out:
        sets = _leave_out(sets, left_out)
    is_narrowed = (
        unit != period or bool((in_months or left_out) and unit == "day") or bool(in_months and unit == "month")
    )
    if (count > 1 and is_narrowed) or (period in ("day", "week") and unit in ("month", "year")):
        raise BadInput(
            f"{text!r} counts {period}s and also picks other days, which can be read in several ways. Write such as "
            f"'mon,wed,fri {times}', 'every 2 weeks on monday {times}' or 'every 2 months on 1 {times}'."
        )
    if unit == "year" and period == "month":
        raise BadInput(f"{text!r} names a month, so it is not monthly. Write 'yearly on {rest} {times}'.")
    return DayPhrase(sets, cast(Unit, unit), count, has_number)


def parse_weekday(name: str) -> int:
    """Return the number of a weekday's name, with Monday as 0."""
    return (WEEKDAY.parse_value(name.removesuffix("s")) - 1) % 7


def _refuse_ambiguous_days(text: str, times: str) -> None:
    if match := re.search(r"\bbi-?weekly(?: on)? ?(.*)", text):
        day = match[1] or cut_match(match) or "monday"
        choices = f"every 2 weeks on {day}", "mon,thu"
    elif re.search(r"\b(?:bi|semi)-?monthly", text):
        choices = "every 2 months on 1", "monthly on 1,15"
    elif re.search(r"\b(?:bi|semi|half)-?(?:annual|year)ly", text):
        choices = "yearly on jan 1,jul 1", "every 2 years on jan 1"
    elif match := re.fullmatch(rf"every ([2-5]){ORDINAL_ENDING} ({WEEKDAY_NAME})", text):
        choices = f"every {match[1]} weeks on {match[2]}", f"monthly on the {format_ordinal(int(match[1]))} {match[2]}"
    elif match := re.fullmatch(rf"every ([1-9][0-9]?){ORDINAL_ENDING} day", text):
        choices = f"every {match[1]} days", f"monthly on {match[1]}"
    elif re.fullmatch(r"every (?:other|2nd|2) weekdays?", text):
        choices = "mon,wed,fri", "every 2 days"
    else:
        return
    raise BadInput(f"{text!r} can mean two things. Write '{choices[0]} {times}' or '{choices[1]} {times}'.")


def _cut_names(pattern: re.Pattern[str], text: str) -> tuple[str | None, str]:
    match = pattern.search(text)
    if match and text[match.end() :].startswith(" and "):
        raise BadInput(f"It is not clear how much of {text!r} goes with {match[0]!r}. Make a task for each part.")
    return (match["names"].strip(","), cut_match(match)) if match else (None, text)


def _cut_period(text: str) -> tuple[str | None, int, bool, str]:
    """Return the unit and the count of the phrase's interval, whether the count was written, and the other words."""
    unit, count = None, None
    if match := _PERIOD.search(text):
        _refuse_two_rules(match)
        unit = _ADVERBS.get(match["adverb"]) or _SHORT_UNITS.get(match["unit"], match["unit"])
        count, text = int(match["count"]) if match["count"] else None, cut_match(match)
        if count is not None and not 1 <= count <= _MOST.get(unit, 1):
            raise BadInput(f"An interval is from 1 to {_MOST.get(unit, 1)} {unit}s, not {count}.")
    if (match := _OF_PERIOD.search(text)) and unit in (None, match["unit"]):
        unit, text = match["unit"], cut_match(match)
    return unit, count or 1, count is not None, text


def _refuse_two_rules(period: re.Match[str]) -> None:
    """Refuse such as `mondays and every other friday`, where the interval belongs to only some of the days."""
    before, after = period.string[: period.start()], period.string[period.end() :]
    is_counted = int(period["count"] or 1) > 1
    has_others = is_counted and ("every" in after or all(re.search(WEEKDAY_NAME, side) for side in (before, after)))
    if has_others or before.endswith("and ") or after.startswith(" and "):
        raise BadInput(f"{period.string!r} has two rules for its days. Make a task for each.")


def _is_list_of_dates(text: str) -> bool:
    """Whether the words are dates such as `march 1` or `1st of may`. Not so `1,15 in may`, or `1 of may,june`."""
    dates = [_DATE.fullmatch(item) for item in re.split(SEPARATOR, _FILLER.sub("", text).strip(" ,"))]
    return all(dates) and any(match and (match["before"] or match["after"]) for match in dates)


def _parse_dates(text: str) -> tuple[DaySet, ...]:
    """Parse dates. A day without a month shares one, as in `march 1 and 15` or `1 and 15 march`."""
    matches = [match for item in re.split(SEPARATOR, text) if (match := _DATE.fullmatch(item))]
    sets, month = [], None
    for match in matches if matches[0]["before"] else reversed(matches):
        month = match["before"] or match["after"] or month
        if not month or (match["before"] and match["after"]):
            raise BadInput(f"Give each day in {text!r} one month, as in 'jan 1,jul 15'.")
        sets.append(DaySet(months=_parse_months(month), position=_check_position(int(match["number"]), ALL_WEEKDAYS)))
    return tuple(sorted(sets, key=lambda days: (min(days.months), days.position)))


def _parse_positions(text: str) -> list[DaySet]:
    """Parse places in a month. An ordinal with no noun shares the next, as in `1st and 3rd friday`."""
    sets: list[DaySet] = []
    noun = "day"
    for item in reversed(re.split(SEPARATOR, text.removeprefix("days "))):
        if (span := _NUMBER_RANGE.fullmatch(item)) and int(span[1]) < int(span[2]) and noun == "day":
            numbers = range(int(span[2]), int(span[1]) - 1, -1)
            sets += (DaySet(position=_check_position(number, ALL_WEEKDAYS)) for number in numbers)
            continue
        match = _POSITION.fullmatch(item)
        is_cardinal = bool(match and match["number"] and not match["ending"])
        noun = match["noun"] or ("day" if is_cardinal else noun) if match else ""
        if not match or not re.fullmatch("day" if is_cardinal else rf"days?|weekdays?|{WEEKDAY_NAME}", noun):
            raise BadInput(
                f"{item!r} is not a day of the month. Use 1 to 31, last, or such as first monday or last weekday."
            )
        noun = noun.removesuffix("s")
        weekdays = ALL_WEEKDAYS if noun == "day" else _parse_weekdays(noun, text)
        position = _check_position(int(match["number"] or match["back"] or 1), weekdays)
        sets.append(DaySet(weekdays, position=position if match["number"] else -position))
    return list(dict.fromkeys(reversed(sets)))


def _check_position(number: int, weekdays: frozenset[int]) -> int:
    most = {1: 5, 5: 23, 7: 31}[len(weekdays)]
    if not 1 <= number <= most:
        raise BadInput(f"No month has a {format_ordinal(number)} such day. Use 1 to {most}, or last.")
    return number


def _place_in_period(sets: list[DaySet], months: frozenset[int], period: str | None, text: str) -> tuple[DaySet, ...]:
    """Give places in a month their months. In a quarter or a year, that is its first month, or for `last` its last."""
    if period == "quarter" or (period == "year" and months == ALL_MONTHS):
        if months != ALL_MONTHS or (period == "year" and not re.search(r"\b(?:of|in) (?:\w+ )?year", text)):
            raise BadInput(f"Say which months {text!r} means, as in 'yearly on march 1' or 'monthly on 1 in feb,aug'.")
        length = 3 if period == "quarter" else 12
        return tuple(
            replace(days, months=frozenset(range(1 if (days.position or 0) > 0 else length, 13, length)))
            for days in sets
        )
    return tuple(replace(days, months=months) for days in sets)


def _parse_weekdays(text: str, phrase: str) -> frozenset[int]:
    """Parse a list of weekdays, of ranges and of groups of them. An error quotes `phrase`."""
    weekdays: set[int] = set()
    for term in re.split(rf"{SEPARATOR}| ", re.sub(RANGE, "-", text)):
        if group := _GROUPS.get(term.removesuffix("s")):
            weekdays |= group
        elif match := re.fullmatch(rf"({WEEKDAY_NAME})(?:-({WEEKDAY_NAME}))?", term):
            first, last = parse_weekday(match[1]), parse_weekday(match[2] or match[1])
            weekdays |= {(first + days) % 7 for days in range((last - first) % 7 + 1)}
        elif term:
            raise UnknownDays(
                f"{phrase!r} does not name days. Write daily, weekdays, days such as mon,thu or mon-fri, "
                "monthly on 1,last, first monday of the month, or yearly on march 1."
            )
    return frozenset(weekdays)


class UnknownDays(BadInput):
    """Some words are not days, and may be no schedule at all."""


def _parse_months(text: str) -> frozenset[int]:
    months: set[int] = set()
    for term in re.split(SEPARATOR, text):
        if not re.fullmatch(_MONTH_RANGE, term):
            raise BadInput(f"{text!r} is not a list of months, such as jan,apr or jun-aug.")
        names = re.split(RANGE, term)
        first, last = MONTH.parse_value(names[0]), MONTH.parse_value(names[-1])
        months |= {(first + later - 1) % 12 + 1 for later in range((last - first) % 12 + 1)}
    return frozenset(months)


def _leave_out(sets: tuple[DaySet, ...], names: str) -> tuple[DaySet, ...]:
    """Take some months, or some weekdays, out of each set of days."""
    if re.match(MONTH_NAME, names):
        return tuple(replace(days, months=days.months - _parse_months(names)) for days in sets)
    if any(days.position for days in sets):
        raise BadInput(f"A day of the month cannot leave out {names!r}. Write such as 'first weekday of the month'.")
    return tuple(replace(days, weekdays=days.weekdays - _parse_weekdays(names, names)) for days in sets)


def _find_days_like(start: date, unit: Unit) -> DaySet:
    """Return the days that have the start's place in the week, the month or the year."""
    if unit == "week":
        return DaySet(frozenset([start.weekday()]))
    return DaySet(months=frozenset([start.month]) if unit == "year" else ALL_MONTHS, position=start.day, or_last=True)
