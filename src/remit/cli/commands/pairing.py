"""`remit channel pair`, `pairings` and `unpair`: the chat accounts that may answer a two-way channel."""

from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, Yes
from remit.cli.terminal import Terminal
from remit.control.session import Session
from remit.model.advice import Command, next_step
from remit.model.channels.pairing import CODE_MINUTES

group = typer.Typer(add_completion=False, rich_markup_mode=None)

ChannelName = Annotated[str, typer.Argument(metavar="NAME", help="A Telegram or Slack channel.")]


@group.command("pair")
def pair(
    name: ChannelName,
    owner: Annotated[str | None, typer.Option("--for", metavar="PERSON", help="Make someone else's code.")] = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Print a code to send to the channel's bot, so that you can allow runs and answer from the chat."""
    from remit.control.bots import pairing
    from remit.control.documents.pairings import pairing_code

    session, out = open_session(), Terminal(as_json)
    if as_json:
        out.print_json(pairing_code(pairing.create_code(session, name, owner)))
    else:
        print_new_code(out, session, name, owner)


@group.command("pairings")
def list_pairings(as_json: Json = False) -> None:
    """List your paired chat accounts, and whether a server hears them."""
    from remit.control.bots import pairing
    from remit.control.documents.pairings import pairing_status

    out, listed = Terminal(as_json), pairing.list_pairings(open_session())
    if as_json:
        out.print_json([pairing_status(status) for status in listed])
    elif listed:
        rows = [
            (
                (status.pairing.channel, "bold"),
                f"{status.pairing.account_name} on {status.pairing.service.label}",
                status.problem or f"The server on {status.listener} is listening.",
            )
            for status in listed
        ]
        out.print_table(("channel", "account", "state"), rows)
    else:
        out.print_line("No chat account is paired.")
        out.print_suggestion("To pair one", Command("channel pair", "NAME"))


@group.command("unpair")
def unpair(name: ChannelName, yes: Yes = False, as_json: Json = False) -> None:
    """Stop your chat account from acting for you through a channel."""
    from remit.control.bots import pairing
    from remit.control.documents.pairings import unpaired

    out, ended = Terminal(as_json), pairing.unpair(open_session(), name)
    if as_json:
        out.print_json(unpaired(ended))
    else:
        out.print_paragraph(f"No chat account acts for you through {ended[0].channel} now.")


def print_new_code(out: Terminal, session: Session, channel: str, person: str | None = None) -> None:
    """Make a code, and say what to do with it."""
    from remit.control.bots.pairing import create_code, has_server

    code = create_code(session, channel, person)
    service, owner = code.pairing.service.label, code.pairing.owner
    out.print_paragraph(f"Send this to {code.bot_name} on {service} within {CODE_MINUTES} minutes:")
    print(f"\n  {code.message}\n")
    if code.link:
        print(f"Or open {code.link}")
    out.print_paragraph(f"Whoever sends it first can allow {owner}'s runs, so keep it private until then.")
    if not has_server(session):
        out.print_warning("Only a running server hears the bot. " + next_step("To start one", Command("serve")))
