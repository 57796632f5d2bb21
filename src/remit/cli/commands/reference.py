"""`remit preview` and `schema`, which explain schedules and manifests without opening a home.

Each imports what it needs when it is called, so that neither pays for the other.
"""

import json
from datetime import UTC, datetime
from typing import Annotated

import typer

from remit.cli.options import Json


def preview(
    schedule: Annotated[str, typer.Argument(metavar="SCHEDULE", help="In quotes, such as 'weekdays at 9am'.")],
    timezone: Annotated[str | None, typer.Option(metavar="ZONE", help="This machine's by default.")] = None,
    after: Annotated[str | None, typer.Option(metavar="INSTANT", help="Start from here, not from now.")] = None,
    count: Annotated[int, typer.Option(metavar="N", help="How many times to show.")] = 5,
    jitter: Annotated[str | None, typer.Option(metavar="10m", help="Spread starts over this long.")] = None,
    name: Annotated[str | None, typer.Option(metavar="TASK", help="With --jitter: whose delay to show.")] = None,
    as_json: Json = False,
) -> None:
    from remit.cli.render.formatting import format_in_zone
    from remit.cli.terminal import Terminal
    from remit.schedule.upcoming import preview_document, preview_from_text

    upcoming = preview_from_text(schedule, timezone, after, count, datetime.now(UTC), jitter, name)
    out = Terminal(as_json)
    if as_json:
        out.print_json(preview_document(upcoming))
        return
    out.print_line((upcoming.description, "bold"), f" ({upcoming.timezone})")
    for time in upcoming.times:
        out.print_line(f"  {format_in_zone(time, upcoming.timezone)}")
    for note in upcoming.notes:
        out.print_warning(note)


def schema(as_json: Json = False) -> None:
    """It is JSON with or without --json. Save it beside your manifests: remit schema > remit.schema.json"""
    from remit.manifest.schema import manifest_schema

    print(json.dumps(manifest_schema(), indent=2))
