"""`remit deliveries`, `resend` and `channel`: outgoing messages, and the channels that they go to."""

from collections.abc import Sequence
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, Limit, Yes
from remit.cli.terminal import Terminal
from remit.control import deliveries as outbox
from remit.model.advice import Command, next_step
from remit.model.delivery import Delivery, DeliveryStatus
from remit.model.errors import BadInput
from remit.model.ids import shorten_id

channel_group = typer.Typer(add_completion=False, rich_markup_mode=None)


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
    from remit.control.queries import inspect  # `channel` does without it

    if bool(ids) == everything:
        raise BadInput("Name the dead letters to resend, or pass --all.")
    session, out = open_session(), Terminal(as_json)
    _print_deliveries(out, resent := outbox.resend(session, ids or None), "There are no dead letters.")
    if resent and not inspect.is_scheduler_alive(session):
        out.print_warning("No scheduler is running. " + next_step("To send them now", Command("tick")))


@channel_group.command("list")
def list_channels(as_json: Json = False) -> None:
    """List the channels in config.toml."""
    out, channels = Terminal(as_json), outbox.list_channels(open_session())
    if as_json:
        out.print_json([{"name": name, "to": destination} for name, destination in channels.items()])
    elif channels:
        out.print_table(("name", "to"), [((name, "bold"), destination) for name, destination in channels.items()])
    else:
        out.print_paragraph(
            "There are no channels yet. Add one to config.toml as [channels.NAME], with a `webhook` or a `url`."
        )


@channel_group.command("test")
def test_channel(name: Annotated[str, typer.Argument(metavar="NAME")], yes: Yes = False, as_json: Json = False) -> None:
    """Send a test message now, and say whether it arrived."""
    out, name = Terminal(as_json), outbox.send_test_message(open_session(), name)
    if as_json:
        out.print_json({"to": name, "status": DeliveryStatus.DELIVERED})
    else:
        out.print_paragraph(f"The test reached {name}.")


@channel_group.command("key")
def print_key(as_json: Json = False) -> None:
    """Print the key that signs webhooks which name no secret of their own."""
    signing_key = outbox.get_signing_key(open_session())
    if as_json:
        Terminal(as_json).print_json({"key": signing_key})
    else:
        print(signing_key)


def _print_deliveries(out: Terminal, listed: Sequence[Delivery], if_empty: str) -> None:
    from remit.cli.render.formatting import colour_word, format_local_time  # `channel` does without these
    from remit.control import documents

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
