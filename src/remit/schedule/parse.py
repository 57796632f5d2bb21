"""Parses a schedule's text: tells which form it has, and passes it to that form's parser."""

import re
from functools import lru_cache
from zoneinfo import ZoneInfo

from remit.model.errors import BadInput
from remit.schedule.base import Schedule
from remit.schedule.cron import parse_cron, parse_shorthand
from remit.schedule.interval import parse_interval
from remit.schedule.once import parse_once
from remit.schedule.words import normalize_spacing
from remit.schedule.zones import resolve_timezone

LONGEST_TEXT = 500

_ONCE = re.compile(r"(?:once )?(?:at |on )?(?P<when>(?:[0-9]{4}-[0-9]{1,2}-[0-9]|[0-9]{8}).*)")
_CRON = re.compile(r"[0-9*?][0-9*?,/-]*(?: [0-9*?][0-9*?,/-]*(?: .*)?| .*\*.*)?")
_UNIT_ALONE = re.compile(r"every (?P<unit>second|minute|hour)")
DURATION_UNIT = r"(?:[smhdw]|secs?|seconds?|mins?|minutes?|hrs?|hours?|days?|weeks?)"
_INTERVAL = re.compile(rf"@?every ?(?P<duration>-?[0-9.]+|(?:-?[0-9.]+ ?{DURATION_UNIT} ?(?![a-z]))+)")
_SHORTHAND = re.compile(r"@[a-z]*|hourly")


@lru_cache(maxsize=2048)
def parse_schedule(text: str, timezone: str) -> Schedule:
    """Read any form of schedule, in any letter case and spacing. A one-shot in the past is still a schedule.

    One that depends on when it is written, such as `tomorrow at 8`, must first go through `fix_schedule`.
    """
    if len(text) > LONGEST_TEXT:
        raise BadInput(f"The schedule has {len(text):,} characters. Shorten it to at most {LONGEST_TEXT}.")
    zone, text = ZoneInfo(resolve_timezone(timezone)), normalize_spacing(text)
    if match := _ONCE.fullmatch(text):
        return parse_once(match["when"].replace(",", " "), zone)
    if _CRON.fullmatch(text):
        return parse_cron(text, zone)
    if match := _UNIT_ALONE.fullmatch(text):
        return parse_interval(f"1 {match['unit']}", zone.key)
    if match := _INTERVAL.fullmatch(text):
        return parse_interval(match["duration"], zone.key)
    if _SHORTHAND.fullmatch(text):
        return parse_shorthand("@" + text.removeprefix("@"), zone)
    from remit.schedule.phrases import parse_phrase  # compiling its patterns would slow every command

    return parse_phrase(text, zone)


def is_phrase(text: str) -> bool:
    """Whether the text is for the parser of English, being neither cron, a plain interval, nor a date in digits."""
    forms = (_ONCE, _CRON, _UNIT_ALONE, _INTERVAL, _SHORTHAND)
    return len(text) <= LONGEST_TEXT and not any(form.fullmatch(normalize_spacing(text)) for form in forms)
