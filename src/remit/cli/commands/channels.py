"""channel list, channel test, channel key."""

from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, Yes
from remit.cli.terminal import Terminal
from remit.control import deliveries as outbox
from remit.model.delivery import DeliveryStatus

group = typer.Typer(add_completion=False, rich_markup_mode=None)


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
