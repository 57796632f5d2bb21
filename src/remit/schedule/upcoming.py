"""Previews a schedule from the text that a user typed, before any task has it."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Annotated, TypedDict

from remit.model.errors import BadInput
from remit.model.text.durations import format_duration, parse_duration
from remit.model.text.formats import Instant, format_rfc3339
from remit.schedule.base import Schedule
from remit.schedule.fixing import fix_schedule
from remit.schedule.instants import parse_instant
from remit.schedule.jitter import add_jitter
from remit.schedule.parse import parse_schedule
from remit.schedule.previews import Preview, preview
from remit.schedule.zones import local_timezone, resolve_timezone


def preview_from_text(
    schedule: str,
    timezone: str | None,
    after: str | None,
    count: int,
    now: datetime,
    jitter: str | None = None,
    name: str | None = None,
) -> Preview:
    """Parse a schedule and preview it, by default in this machine's zone and from `now`.

    A relative schedule counts from where the preview starts.
    The times include `jitter` only if the task's `name` is given too. Raise BadInput if the schedule never fires.
    """
    zone = resolve_timezone(timezone) if timezone else local_timezone()
    start = parse_instant(after, zone) if after else now
    plain = parse_schedule(fix_schedule(schedule, zone, start), zone)
    if jitter is None or jitter.strip().lower() == "none":
        result = preview(plain, start, count)
    elif name:
        result = preview(add_jitter(plain, parse_duration(jitter), name), start, count)
    else:
        result = _preview_for_any_task(plain, parse_duration(jitter), start, count)
    if not result.times:
        raise BadInput(f"{schedule!r} never fires: that time has passed.")
    return result


def _preview_for_any_task(plain: Schedule, jitter: timedelta, start: datetime, count: int) -> Preview:
    """Preview a schedule's own times, with a note on what jitter does to them."""
    result = preview(plain, start, count)
    note = (
        f"Each run starts up to {format_duration(jitter)} after these times, and before the next one. "
        "The delay follows from the task's name: give that to see it."
    )
    return replace(result, description=add_jitter(plain, jitter, "").description, notes=(note, *result.notes))


class PreviewDocument(TypedDict):
    description: str
    timezone: str
    times: list[Instant]
    notes: Annotated[list[str], "What may surprise, such as a clock change that touches the times."]


def preview_document(result: Preview) -> PreviewDocument:
    """Return a preview as JSON. It is not in `control.documents`, so that `remit preview` need not load the store."""
    return {
        "description": result.description,
        "timezone": result.timezone,
        "times": [format_rfc3339(time) for time in result.times],
        "notes": list(result.notes),
    }
