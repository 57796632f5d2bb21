"""Parses and formats times of day as people write them: `9`, `18:30`, `9:30 pm`, `noon`."""

import re
from datetime import time

from remit.model.errors import BadInput

_NAMED = re.compile(r"(?:12 ?)?(noon|midday|midnight)")
_TIME = re.compile(
    r"(?P<hour>[0-9]{1,2})(?:[:.h](?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:\.(?P<fraction>[0-9]+))?)?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
)
_WITHOUT_COLONS = re.compile(r"([0-9]{2})([0-9]{2})([0-9]{2})?")
_SHORT_WITH_HALF = re.compile(r"^([0-9]{1,2})([0-9]{2})(?= ?[ap])")


def parse_time(text: str) -> time:
    """Parse a time of day from lower-case text. Without am or pm the clock has 24 hours."""
    if named := _NAMED.fullmatch(text):
        return time(0 if named[1] == "midnight" else 12)
    text = _SHORT_WITH_HALF.sub(r"\1:\2", text)
    compact = _WITHOUT_COLONS.fullmatch(text)
    match = _TIME.fullmatch(":".join(filter(None, compact.groups())) if compact else text)
    if not match:
        raise BadInput(f"{text!r} is not a time of day. Write one such as 9:00, 18:30, 9am or noon.")
    hour, minute, second = (int(match[part] or 0) for part in ("hour", "minute", "second"))
    if match["half"]:
        if not 1 <= hour <= 12:
            raise BadInput(f"{text!r} is not a time of day: with am or pm, the hour is from 1 to 12.")
        hour = hour % 12 + (12 if match["half"] == "p" else 0)
    if hour > 23 or minute > 59 or second > 59:
        raise BadInput(f"{text!r} is not a time of day. Give one from 00:00 to 23:59.")
    return time(hour, minute, second, int((match["fraction"] or "")[:6].ljust(6, "0")))


def format_time(time_of_day: time) -> str:
    return time_of_day.isoformat("seconds" if time_of_day.second else "minutes")
