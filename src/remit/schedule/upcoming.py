"""Previews a schedule from the text that a user typed, before any task has it."""

from datetime import datetime
from typing import Annotated, TypedDict

from remit.model.errors import BadInput
from remit.model.text.formats import Instant, format_rfc3339
from remit.schedule.instants import parse_instant
from remit.schedule.parse import parse_schedule
from remit.schedule.previews import Preview, preview
from remit.schedule.zones import local_timezone, resolve_timezone


def preview_from_text(schedule: str, timezone: str | None, after: str | None, count: int, now: datetime) -> Preview:
    """Parse a schedule and preview it, by default in this machine's zone and from `now`.

    Raise BadInput if it never fires.
    """
    zone = resolve_timezone(timezone) if timezone else local_timezone()
    start = parse_instant(after, zone) if after else now
    result = preview(parse_schedule(schedule, zone), start, count)
    if not result.times:
        raise BadInput(f"{schedule!r} never fires: that time has passed.")
    return result


class PreviewDocument(TypedDict):
    description: str
    timezone: str
    times: list[Instant]
    notes: Annotated[list[str], "One for each clock change that touches the times."]


def preview_document(result: Preview) -> PreviewDocument:
    """Return a preview as JSON. It is not in `control.documents`, so that `remit preview` need not load the store."""
    return {
        "description": result.description,
        "timezone": result.timezone,
        "times": [format_rfc3339(time) for time in result.times],
        "notes": list(result.notes),
    }
