"""preview."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated

import typer

from remit import schedule as schedules
from remit.cli.options import Json
from remit.cli.render.words import in_zone
from remit.cli.terminal import Terminal
from remit.model.errors import BadInput
from remit.model.instants import rfc3339


def preview(
    schedule: Annotated[str, typer.Argument(metavar="SCHEDULE", help="In quotes, such as 'weekdays at 9am'.")],
    timezone: Annotated[str | None, typer.Option(metavar="ZONE", help="This machine's by default.")] = None,
    after: Annotated[str | None, typer.Option(metavar="INSTANT", help="Start from here, not from now.")] = None,
    count: Annotated[int, typer.Option(metavar="N", help="How many times to show.")] = 5,
    as_json: Json = False,
) -> None:
    zone = schedules.resolve_timezone(timezone) if timezone else schedules.local_timezone()
    start = schedules.parse_instant(after, zone) if after else datetime.now(UTC)
    found, out = schedules.preview(schedules.parse_schedule(schedule, zone), start, count), Terminal(as_json)
    if not found.times:
        raise BadInput(f"{schedule!r} never fires: that time has passed.")
    if as_json:
        out.document(asdict(found) | {"times": [rfc3339(time) for time in found.times]})
        return
    out.say((found.description, "bold"), f" ({zone})")
    for time in found.times:
        out.say(f"  {in_zone(time, zone)}")
    for note in found.notes:
        out.warn(note)
