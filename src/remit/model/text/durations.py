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
_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,20})?)\s*([a-z]+)\s*")


@lru_cache(maxsize=256)
def parse_duration(text: str) -> timedelta:
    """Parse a duration of whole seconds, from one second to ten years. Raises BadInput."""
    seconds = _parse_seconds(text)
    if seconds.denominator != 1 or not 1 <= seconds <= LONGEST.total_seconds():
        raise BadInput(f"{text[:60]!r} is out of range: a duration is whole seconds, from 1s to {LONGEST.days}d.")
    return timedelta(seconds=int(seconds))


def parse_wait(text: str) -> timedelta:
    """Parse a duration that a program has worked out, and that its caller will bound. Raises BadInput.

    It may be fractional, zero, negative or very long, and is rounded to whole seconds from none to ten years.
    """
    unsigned = text.strip().removeprefix("-")
    seconds = Fraction(0) if unsigned == "0" else _parse_seconds(unsigned)
    return timedelta(seconds=min(round(seconds), LONGEST.total_seconds()) if unsigned == text.strip() else 0)


def _parse_seconds(text: str) -> Fraction:
    normalized = text.strip().lower()
    seconds, position = Fraction(0), 0
    while (part := _PART.match(normalized, position)) and part[2] in _UNITS:
        seconds += Fraction(part[1]) * _UNITS[part[2]]
        position = part.end()
    if not normalized or position < len(normalized):
        raise BadInput(f"{text[:60]!r} is not a duration. Give a number and a unit, such as 45s, 30m, 1h30m or 7d.")
    return seconds


def format_duration(duration: timedelta) -> str:
    """Write a duration in the shortest spelling that `parse_duration` reads back."""
    left, parts = int(duration.total_seconds()), []
    for unit in "dhms":
        count, left = divmod(left, _UNITS[unit])
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"
