"""preview."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from remit.cli.options import Json
from remit.cli.render.words import in_zone
from remit.cli.terminal import Terminal
from remit.schedule.upcoming import preview_document, preview_from_text


def preview(
    schedule: Annotated[str, typer.Argument(metavar="SCHEDULE", help="In quotes, such as 'weekdays at 9am'.")],
    timezone: Annotated[str | None, typer.Option(metavar="ZONE", help="This machine's by default.")] = None,
    after: Annotated[str | None, typer.Option(metavar="INSTANT", help="Start from here, not from now.")] = None,
    count: Annotated[int, typer.Option(metavar="N", help="How many times to show.")] = 5,
    as_json: Json = False,
) -> None:
    found, out = preview_from_text(schedule, timezone, after, count, datetime.now(UTC)), Terminal(as_json)
    if as_json:
        out.document(preview_document(found))
        return
    out.say((found.description, "bold"), f" ({found.timezone})")
    for time in found.times:
        out.say(f"  {in_zone(time, found.timezone)}")
    for note in found.notes:
        out.warn(note)
