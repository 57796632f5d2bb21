"""Parses the two ends of a span of time, as people write them."""

import re
from datetime import UTC, date, datetime, timedelta, tzinfo

from remit.model.errors import BadInput
from remit.model.rules.run_filter import get_day_bounds
from remit.model.text.durations import parse_duration
from remit.schedule.instants import parse_date_and_time

_DAYS_AGO = {"today": 0, "yesterday": 1}
_DURATION = re.compile(r"[\d.]{1,7} ?[a-z][a-z\d. ]*")


def parse_day(text: str) -> date:
    return parse_date_and_time(_tidy(text))[0]


def parse_span(
    since: str | None, until: str | None, zone: tzinfo | None, now: datetime
) -> tuple[datetime | None, datetime | None]:
    """Parse both ends of a span, in a zone or else in this machine's. An end that is blank is left open.

    Each is a date, a date and time, `today`, `yesterday`, or how long ago it was. A day is taken in whole.
    """
    start, end = (_parse_end(_tidy(text or ""), zone, now) for text in (since, until))
    if start and end and end[1] <= start[0]:
        raise BadInput("That span of time ends before it starts.")
    return start and start[0], end and end[1]


def _parse_end(text: str, zone: tzinfo | None, now: datetime) -> tuple[datetime, datetime] | None:
    """Return the bounds of the day that the text names, or twice the instant that it names."""
    if not text:
        return None
    if text in _DAYS_AGO:
        return get_day_bounds(now.astimezone(zone).date() - timedelta(days=_DAYS_AGO[text]), zone)
    if _DURATION.fullmatch(text):
        instant = now - parse_duration(text.removesuffix(" ago"))
        return instant, instant
    day, time_of_day = parse_date_and_time(text)
    if time_of_day is None:
        return get_day_bounds(day, zone)
    instant = datetime.combine(day, time_of_day, time_of_day.tzinfo or zone).astimezone(UTC)
    return instant, instant


def _tidy(text: str) -> str:
    return " ".join(text.lower().split())
