"""Finds the date in a phrase, such as `tomorrow`, `next friday`, `in 3 weeks` or `march 1`, given today's."""

import re
from calendar import monthrange
from datetime import date, timedelta

from remit.model.errors import BadInput
from remit.schedule.cronfields import MONTH
from remit.schedule.day_phrases import parse_weekday
from remit.schedule.instants import parse_date_and_time
from remit.schedule.words import MONTH_NAME, ORDINAL_ENDING, WEEKDAY_NAME

_DAY = rf"(?:the )?[0-9]{{1,2}}{ORDINAL_ENDING}?(?![0-9a-z:]|\.[0-9]| ?[ap]\.?m\b)"
_YEAR = r"(?:[ ,][0-9]{4}\b)?"
NAMED_DATE = rf"(?:{WEEKDAY_NAME}[ ,])?(?:{MONTH_NAME} {_DAY}|{_DAY} (?:of )?{MONTH_NAME}){_YEAR}"
"""A pattern for a date with its month's name."""
DATE = (
    rf"(?:(?:{WEEKDAY_NAME}[ ,])?[0-9]{{4}}-[0-9]{{1,2}}-[0-9]{{1,2}}\b|{NAMED_DATE}"
    r"|today|(?:the )?day after tomorrow|tomorrow|in [0-9]{1,4} ?(?:(?:day|week|month|year)s?|d|w)\b"
    rf"|next week(?: on)? {WEEKDAY_NAME}|{WEEKDAY_NAME} (?:of )?next week"
    rf"|(?:(?:this|next|(?:this |the )?coming) )?{WEEKDAY_NAME})"
)
"""A pattern for the dates that `resolve_date` reads."""
START_DATE = rf"(?:{DATE}|now\b|(?:this|next) (?:week|month|year)|(?:in )?{MONTH_NAME}{_YEAR})"
"""The same, and the periods whose first day a schedule can start on."""

_DAYS_AHEAD = {"now": 0, "today": 0, "tomorrow": 1, "day after tomorrow": 2}


def resolve_date(text: str, today: date) -> list[date]:
    """Return the date that the words mean, or both dates if people disagree. The words must match `START_DATE`."""
    text = text.removeprefix("the ")
    if text in _DAYS_AHEAD or re.fullmatch("this (?:week|month|year)", text):
        return [today + timedelta(days=_DAYS_AHEAD.get(text, 0))]
    if match := re.fullmatch(r"in ([0-9]+) ?([dwmy]).*", text):
        count, unit = int(match[1]), match[2]
        if count * {"d": 1, "w": 7, "m": 30, "y": 365}[unit] > 3650:
            raise BadInput(f"{text!r} is more than ten years away. Give the date, as in 2047-03-01.")
        if unit in "dw":
            return [today + timedelta(days=count * (7 if unit == "w" else 1))]
        return [_add_months(today, count * (12 if unit == "y" else 1))]
    if text in ("next month", "next year"):
        return [_add_months(today.replace(day=1), 1 if text == "next month" else 13 - today.month)]
    named = re.search(rf"\b{WEEKDAY_NAME}", text)
    weekday = parse_weekday(named[0]) if named else None
    if not re.search(rf"[0-9]|\b{MONTH_NAME}", text):
        return _resolve_weekday(text, weekday or 0, today)
    day = _resolve_calendar_date(text, today)
    if weekday not in (None, day.weekday()):
        raise BadInput(f"{day} is a {day:%A}, so {text!r} is not clear. Give the date without the weekday.")
    return [day]


def _resolve_weekday(text: str, weekday: int, today: date) -> list[date]:
    in_next_week = today + timedelta(days=7 - today.weekday() + weekday)
    coming = today + timedelta(days=(weekday - today.weekday() - 1) % 7 + 1)
    if "next week" in text:
        return [in_next_week]
    if not text.startswith("next"):
        return [today if weekday == today.weekday() and "coming" not in text else coming]
    # To some `next friday` is the first to come, and to others the one in next week, which may begin on Sunday.
    is_this_week = coming != in_next_week or (today.weekday() == 6 and weekday != 6)
    return [coming, coming + timedelta(days=7)] if is_this_week and weekday != today.weekday() else [coming]


def _resolve_calendar_date(text: str, today: date) -> date:
    """Return the date that the words name. Without a year it is the next such date, and without a day the first."""
    if match := re.search(r"[0-9]{4}-.*", text):
        return parse_date_and_time(match[0])[0]
    month = MONTH.parse_value(re.findall(rf"\b{MONTH_NAME}", text)[0])
    days, years = re.findall(r"(?<![0-9])[0-9]{1,2}(?![0-9])", text), re.findall(r"[0-9]{4}", text)
    day = int(days[0]) if days else 1
    year = today.year + ((month, day if days else 31) < (today.month, today.day))
    while (month, day) == (2, 29) and monthrange(year, 2)[1] < day:
        year += 1
    return parse_date_and_time(f"{years[0] if years else year}-{month:02}-{day:02}")[0]


def _add_months(day: date, count: int) -> date:
    """Return the same day of a later month, or that month's last day if it is too short."""
    year, month = divmod(day.year * 12 + day.month - 1 + count, 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))
