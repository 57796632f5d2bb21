"""Parses schedules written in English: `weekdays at 9am`, `mon,thu at 18:30`, `monthly on 1,last at 9:00`."""

import re
from zoneinfo import ZoneInfo

from remit.model.errors import BadInput
from remit.schedule.cron import describe_cron, to_cronsim
from remit.schedule.cronfields import WEEKDAY, WEEKDAYS
from remit.schedule.pattern import WallTimePattern
from remit.schedule.recurring import FixedTimeSchedule
from remit.schedule.times import parse_time

_SEPARATOR = re.compile(r",(?:and )?| and | ?& ?")
_RANGE = re.compile(r" ?[-\N{EN DASH}] ?| (?:to|through|thru) ")
_DAILY = re.compile(r"daily|everyday|(?:every|each) day")
_MONTHLY = re.compile(r"(?:monthly|(?:every|each) month)(?: on)?(?: (?P<days>.+))?")
_WEEKLY_PREFIX = re.compile(r"^(?:(?:weekly|(?:every|each) week) )?(?:(?:every|each|on) )?")
_DAY_OF_MONTH = re.compile(r"(?:the |day )?(?:(?P<number>[0-9]{1,2})(?:st|nd|rd|th)?|(?P<word>first|last))(?: day)?")
_GROUPS_OF_DAYS = {"weekday": "1-5", "weekend": "6-7"}


def is_list_of_days(text: str) -> bool:
    """Whether `text` would be a schedule if it only had a time."""
    try:
        _parse_days(text)
    except BadInput:
        return False
    return True


def parse_phrase(days: str, times: str, zone: ZoneInfo) -> FixedTimeSchedule:
    """Parse a phrase's two halves, such as `mon,thu` and `9am,18:30`."""
    fields = ["0", "0", *_parse_days(days)]
    minutes = _parse_minutes_of_day(times)
    *others, final = (f"{minute // 60:02}:{minute % 60:02}" for minute in minutes)
    listed = f"{', '.join(others)} and {final}" if others else final
    description = describe_cron(fields).replace("00:00", listed, 1)
    return FixedTimeSchedule(description, zone.key, WallTimePattern(minutes, to_cronsim(fields)), zone)


def _parse_minutes_of_day(text: str) -> tuple[int, ...]:
    """Parse a list of times of day into sorted minutes since midnight."""
    spellings = _SEPARATOR.split(text)
    times = [parse_time(spelling) for spelling in spellings]
    if any(time.second or time.microsecond for time in times):
        raise BadInput(f"A recurring time is a whole minute. Leave the seconds out of {text!r}.")
    if re.search(r"p\.?m", text):
        for spelling, time in zip(spellings, times, strict=True):
            if spelling[-1].isdigit() and not spelling.startswith("0") and time.hour < 12:
                raise BadInput(f"In {text!r}, {spelling!r} could be morning or evening. Add am or pm to it.")
    return tuple(sorted({time.hour * 60 + time.minute for time in times}))


def _parse_days(text: str) -> tuple[str, str, str]:
    """Parse the days of a phrase into cron's day of month, month and day of week."""
    if _DAILY.fullmatch(text):
        return "*", "*", "*"
    if monthly := _MONTHLY.fullmatch(text):
        if not monthly["days"]:
            raise BadInput("Say which days of the month, as in 'monthly on 1,last at 9:00'.")
        return ",".join(map(_parse_day_of_month, _SEPARATOR.split(monthly["days"]))), "*", "*"
    listed = _SEPARATOR.split(_WEEKLY_PREFIX.sub("", text))
    terms = [term for item in listed for term in _RANGE.sub("-", item).split()]
    return "*", "*", ",".join(_parse_weekday_term(term, text) for term in terms or [""])


def _parse_day_of_month(text: str) -> str:
    match = _DAY_OF_MONTH.fullmatch(text)
    if match and match["word"]:
        return "1" if match["word"] == "first" else "l"
    if match and 1 <= int(match["number"]) <= 31:
        return str(int(match["number"]))
    raise BadInput(f"{text!r} is not a day of the month. Use 1 to 31 or last, as in 'monthly on 1,last at 9:00'.")


def _parse_weekday_term(term: str, phrase: str) -> str:
    """Parse a weekday, a range or a group of them into a cron term. An error quotes `phrase`."""
    if group := _GROUPS_OF_DAYS.get(term.removesuffix("s")):
        return group
    names = [name.removesuffix("s") for name in term.split("-", 1)]
    if not all(len(name) >= 3 and any(day.startswith(name) for day in WEEKDAYS) for name in names):
        raise BadInput(
            f"{phrase!r} does not name days. Before 'at', write daily, weekdays, weekends, "
            "days such as mon,thu or mon-fri, or monthly on 1,last."
        )
    return WEEKDAY.normalize("-".join(names))
