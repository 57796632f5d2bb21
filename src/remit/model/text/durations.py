"""Parses and formats durations as people write them: `90s`, `1h30m`, `2 days`."""

import re
from datetime import timedelta
from fractions import Fraction
from functools import lru_cache

from remit.model.errors import BadInput

LONGEST = timedelta(days=3650)

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 604800),
}
_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,6})?)\s*([a-z]+)\s*")


@lru_cache(maxsize=256)
def parse_duration(text: str) -> timedelta:
    """Parse a duration of whole seconds, from one second to ten years. Raises BadInput."""
    normalized = text.strip().lower()
    seconds, position = Fraction(0), 0
    while (part := _PART.match(normalized, position)) and part[2] in _UNITS:
        seconds += Fraction(part[1]) * _UNITS[part[2]]
        position = part.end()
    if not normalized or position < len(normalized):
        raise BadInput(f"{text[:60]!r} is not a duration. Give a number and a unit, such as 45s, 30m, 1h30m or 7d.")
    if seconds.denominator != 1 or not 1 <= seconds <= LONGEST.total_seconds():
        raise BadInput(f"{text[:60]!r} is out of range: a duration is whole seconds, from 1s to {LONGEST.days}d.")
    return timedelta(seconds=int(seconds))


def format_duration(duration: timedelta) -> str:
    """Write a duration in the shortest spelling that `parse_duration` reads back."""
    left, parts = int(duration.total_seconds()), []
    for unit in "dhms":
        count, left = divmod(left, _UNITS[unit])
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"
