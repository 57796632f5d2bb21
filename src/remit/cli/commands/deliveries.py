"""deliveries, resend, channel list, channel test, channel key."""

from collections.abc import Sequence
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, Limit, Yes
from remit.cli.render import words
from remit.cli.terminal import Terminal
from remit.control import deliveries as outbox
from remit.control import documents, inspect
from remit.model.delivery import Delivery, DeliveryStatus
from remit.model.errors import BadInput
from remit.model.ids import short

group = typer.Typer(add_completion=False, rich_markup_mode=None)


def deliveries(
    dead: Annotated[bool, typer.Option("--dead", help="Only dead letters.")] = False,
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """Newest first."""
    out, found = Terminal(as_json), outbox.listed(open_session(), limit, dead_only=dead)
    _print(out, found, "There are no dead letters." if dead else "Nothing has been sent yet.")
    if not as_json and any(each.status is DeliveryStatus.DEAD for each in found):
        out.suggest("To send the dead letters again", "remit resend --all")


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
        out.warn("No scheduler is running. To send them now: remit tick")


@group.command("list")
def list_channels(as_json: Json = False) -> None:
    """List the channels in config.toml."""
    out, found = Terminal(as_json), outbox.channels(open_session())
    if as_json:
        out.document([{"name": name, "to": place} for name, place in found.items()])
    elif found:
        out.table(("name", "to"), [((name, "bold"), place) for name, place in found.items()])
    else:
        out.tell("There are no channels yet. Add one to config.toml as [channels.NAME], with a `webhook` or a `url`.")


@group.command("test")
def test_channel(name: Annotated[str, typer.Argument(metavar="NAME")], yes: Yes = False, as_json: Json = False) -> None:
    """Send a test message now, and say whether it arrived."""
    out, name = Terminal(as_json), outbox.try_channel(open_session(), name)
    if as_json:
        out.document({"to": name, "status": DeliveryStatus.DELIVERED})
    else:
        out.tell(f"The test reached {name}.")


@group.command("key")
def key(as_json: Json = False) -> None:
    """Print the key that signs webhooks which name no secret of their own."""
    found = outbox.signing_key(open_session())
    if as_json:
        Terminal(as_json).document({"key": found})
    else:
        print(found)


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
