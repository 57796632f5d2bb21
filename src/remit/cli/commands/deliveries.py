"""deliveries, resend."""

from collections.abc import Sequence
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, Limit, Yes
from remit.cli.render import words
from remit.cli.terminal import Terminal
from remit.control import deliveries as outbox
from remit.control import documents
from remit.control.queries import inspect
from remit.model.advice import Command, next_step
from remit.model.delivery import Delivery, DeliveryStatus
from remit.model.errors import BadInput
from remit.model.ids import short


def deliveries(
    dead: Annotated[bool, typer.Option("--dead", help="Only dead letters.")] = False,
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """Newest first."""
    out, found = Terminal(as_json), outbox.listed(open_session(), limit, dead_only=dead)
    _print(out, found, "There are no dead letters." if dead else "Nothing has been sent yet.")
    if not as_json and any(each.status is DeliveryStatus.DEAD for each in found):
        out.suggest("To send the dead letters again", Command("resend", options="--all"))


def resend(
    ids: Annotated[list[str] | None, typer.Argument(help="Dead letters' ids, or their starts.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every dead letter.")] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Each goes back into the outbox under its old id, for another 24 hours."""
    if bool(ids) == everything:
        raise BadInput("Name the dead letters to resend, or pass --all.")
    session, out = open_session(), Terminal(as_json)
    _print(out, revived := outbox.resend(session, ids or None), "There are no dead letters.")
    if revived and not inspect.scheduler_is_alive(session):
        out.warn("No scheduler is running. " + next_step("To send them now", Command("tick")))


def _print(out: Terminal, found: Sequence[Delivery], otherwise: str) -> None:
    if out.as_json:
        out.document([documents.delivery(each) for each in found])
    elif not found:
        out.say(otherwise)
    else:
        rows = [
            (
                short(one.id),
                words.local(one.created_at),
                one.channel,
                words.coloured(one.status),
                f"{one.title}. {one.error}" if one.error else one.title,
            )
            for one in found
        ]
        out.table(("id", "made", "to", "status", "message"), rows)
