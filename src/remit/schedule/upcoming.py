"""The preview of a schedule that no task has yet, from what was typed."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from remit.model.errors import BadInput
from remit.model.text.formats import rfc3339
from remit.schedule.instants import parse_instant
from remit.schedule.parse import parse_schedule
from remit.schedule.previews import Preview, preview
from remit.schedule.zones import local_timezone, resolve_timezone


def upcoming(schedule: str, timezone: str | None, after: str | None, count: int, now: datetime) -> Preview:
    """In this machine's zone and from now, unless told otherwise."""
    zone = resolve_timezone(timezone) if timezone else local_timezone()
    start = parse_instant(after, zone) if after else now
    found = preview(parse_schedule(schedule, zone), start, count)
    if not found.times:
        raise BadInput(f"{schedule!r} never fires: that time has passed.")
    return found


def document(found: Preview) -> dict[str, Any]:
    """Not with the other documents, since `remit preview` has no need to load the store."""
    return asdict(found) | {"times": [rfc3339(time) for time in found.times]}
