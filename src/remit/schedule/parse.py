"""Parses a schedule's text: tells which form it has, and passes it to that form's parser."""

import re
from functools import lru_cache
from zoneinfo import ZoneInfo

from remit.model.errors import BadInput
from remit.schedule.base import Schedule
from remit.schedule.cron import parse_cron, parse_shorthand
from remit.schedule.interval import parse_interval
from remit.schedule.once import parse_once
from remit.schedule.phrases import is_list_of_days, parse_phrase
from remit.schedule.zones import resolve_timezone

LONGEST_TEXT = 500

_ONCE = re.compile(r"once(?: at| on)? (?P<when>[0-9].*)")
_BARE_DATE = re.compile(r"(?:at |on )?(?P<when>[0-9]{4}-[0-9]{2}-[0-9]{2}.*)")
_CRON = re.compile(r"[0-9*?][0-9*?,/-]*(?: .*)?")
_UNIT_ALONE = re.compile(r"every (?P<unit>second|minute|hour)")
_INTERVAL = re.compile(r"@?every ?(?P<duration>[0-9.-].*)")
_DAYS_THEN_TIMES = re.compile(r"(?P<days>.+?)[ ,]at (?P<times>.+)")
_TIMES_THEN_DAYS = re.compile(r"at (?P<times>.+?) (?P<days>(?:daily|weekdays|weekends|monthly|every|each|on)\b.*)")


@lru_cache(maxsize=2048)
def parse_schedule(text: str, timezone: str) -> Schedule:
    """Read any form of schedule, in any letter case and spacing. A one-shot in the past is still a schedule."""
    if len(text) > LONGEST_TEXT:
        raise BadInput(f"The schedule has {len(text):,} characters. Shorten it to at most {LONGEST_TEXT}.")
    zone = ZoneInfo(resolve_timezone(timezone))
    return _parse_normalized(re.sub(" ?, ?", ",", " ".join(text.lower().split())), zone)


def _parse_normalized(text: str, zone: ZoneInfo) -> Schedule:
    """Parse text that is in lower case, with single spaces and none around commas."""
    if match := _ONCE.fullmatch(text):
        return parse_once(match["when"].replace(",", " "), zone)
    if match := _BARE_DATE.fullmatch(text):
        raise BadInput(f"To run one time, begin with 'once at', as in {'once at ' + match['when']!r}.")
    if _CRON.fullmatch(text):
        return parse_cron(text, zone)
    if match := _UNIT_ALONE.fullmatch(text):
        return parse_interval(f"1 {match['unit']}", zone.key)
    if match := _INTERVAL.fullmatch(text):
        if " at " in text:
            raise BadInput(
                f"{text!r} mixes elapsed time with a time of day. "
                "Use an interval alone, as in 'every 2d', or name days, as in 'mon,thu at 9:00'."
            )
        return parse_interval(match["duration"], zone.key)
    if text.startswith("@") or text == "hourly":
        return parse_shorthand("@" + text.removeprefix("@"), zone)
    if text.startswith("once"):
        raise BadInput(f"{text!r} needs a date and a time, as in 'once at 2027-03-01 09:00'.")
    if match := _DAYS_THEN_TIMES.fullmatch(text) or _TIMES_THEN_DAYS.fullmatch(text):
        return parse_phrase(match["days"], match["times"], zone)
    if text in ("weekly", "every week", "each week"):
        raise BadInput("Add a day and a time, as in 'every monday at 9:00'.")
    if text in ("monthly", "every month", "each month"):
        raise BadInput("Add a day and a time, as in 'monthly on 1 at 9:00'.")
    if is_list_of_days(text):
        raise BadInput(f"Add a time of day, as in '{text} at 9:00'.")
    raise BadInput(
        f"{text!r} is not a schedule. Write one such as 'every 15m', 'daily at 9:00', 'mon,thu at 18:30', "
        "'monthly on 1 at 9:00', 'once at 2027-03-01 09:00', or cron's '0 9 * * 1-5'."
    )
