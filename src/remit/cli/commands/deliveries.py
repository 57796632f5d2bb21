"""`remit deliveries` and `resend`, which list outgoing messages and send dead letters again."""

from collections.abc import Sequence
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, Limit, Yes
from remit.cli.render.formatting import colour_word, format_local_time
from remit.cli.terminal import Terminal
from remit.control import deliveries as outbox
from remit.control import documents
from remit.control.queries import inspect
from remit.model.advice import Command, next_step
from remit.model.delivery import Delivery, DeliveryStatus
from remit.model.errors import BadInput
from remit.model.ids import shorten_id


def deliveries(
    dead: Annotated[bool, typer.Option("--dead", help="Only dead letters.")] = False,
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """Newest first."""
    out, listed = Terminal(as_json), outbox.list_deliveries(open_session(), limit, dead_only=dead)
    _print_deliveries(out, listed, "There are no dead letters." if dead else "Nothing has been sent yet.")
    if not as_json and any(delivery.status is DeliveryStatus.DEAD for delivery in listed):
        out.print_suggestion("To send the dead letters again", Command("resend", options="--all"))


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
    _print_deliveries(out, resent := outbox.resend(session, ids or None), "There are no dead letters.")
    if resent and not inspect.is_scheduler_alive(session):
        out.print_warning("No scheduler is running. " + next_step("To send them now", Command("tick")))


def _print_deliveries(out: Terminal, listed: Sequence[Delivery], if_empty: str) -> None:
    if out.as_json:
        out.print_json([documents.delivery(delivery) for delivery in listed])
    elif not listed:
        out.print_line(if_empty)
    else:
        rows = [
            (
                shorten_id(delivery.id),
                format_local_time(delivery.created_at),
                delivery.channel,
                colour_word(delivery.status),
                f"{delivery.title}. {delivery.error}" if delivery.error else delivery.title,
            )
            for delivery in listed
        ]
        out.print_table(("id", "made", "to", "status", "message"), rows)
