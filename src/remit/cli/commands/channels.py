"""`remit channel`, whose commands add, list, test and remove the channels that messages go to."""

from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.commands import pairing
from remit.cli.options import Json, Yes
from remit.cli.terminal import Terminal
from remit.control import channels, documents
from remit.control.channels import ChannelStatus
from remit.model.advice import Command, next_step
from remit.model.channels.stored import check_channel_name
from remit.model.delivery import DeliveryStatus
from remit.model.errors import BadInput, Refused
from remit.model.messages.wording import format_count

group = typer.Typer(add_completion=False, rich_markup_mode=None)
group.add_typer(pairing.group)

ChannelName = Annotated[str, typer.Argument(metavar="NAME", help="The name that a task's `notify` gives.")]


@group.command("add")
def add_channel(
    name: ChannelName,
    url: Annotated[
        str | None,
        typer.Argument(metavar="[URL]", help="An Apprise URL or a webhook. If left out, it is read like a secret."),
    ] = None,
    default: Annotated[bool, typer.Option("--default", help="Tell it of your tasks that name no channel.")] = False,
    shared: Annotated[bool, typer.Option("--shared", help="Let everyone's tasks name it. For admins.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Give a channel of yours this address.")] = False,
    no_test: Annotated[bool, typer.Option("--no-test", help="Send it no test message.")] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Add a channel of your own, and send it a test.

    Its address is kept as a secret. If the test fails, the channel stays and the exit status is 3.
    """
    name, session, out = check_channel_name(name), open_session(), Terminal(as_json)
    if url is None or url == "-":
        from remit.cli.commands.secrets import read_hidden_value

        url = read_hidden_value(f"Address of {name}")
    added = channels.add(session, name, url, as_default=default, shared=shared, replacing=replace, test=not no_test)
    saved = f"Saved the channel {name} ({added.status.channel.description})"
    if added.test_error:
        correct = next_step("To correct its address", Command("channel add", name, "URL --replace"))
        raise Refused(
            f"{saved}, but the test did not reach it. " + added.test_error + "\n" + correct, code="undelivered"
        )
    if as_json:
        return out.print_json(documents.added_channel(added))
    out.print_paragraph(f"{saved}.{' The test reached it.' if added.is_tested else ''}")
    if added.status.is_default:
        out.print_paragraph("It is your default, so it hears of failures in your tasks that name no channel.")
    elif not session.read_channels().default:
        out.print_suggestion("To tell it of failures in all your tasks", Command("channel default", name))
    if added.needs_pairing and not no_test:
        pairing.print_new_code(out, session, name)
    elif added.can_pair:
        out.print_suggestion("To allow runs and answer from the chat", Command("channel pair", name))
    return None


@group.command("list")
def list_channels(as_json: Json = False) -> None:
    """List your own channels, the shared ones and those in config.toml."""
    out, listed = Terminal(as_json), channels.list_channels(open_session())
    if as_json:
        out.print_json([documents.channel(status) for status in listed])
    elif listed:
        rows = [
            ((each.channel.name, "bold"), each.channel.description, each.channel.kind, _describe(each))
            for each in listed
        ]
        out.print_table(("name", "to", "kind", "state"), rows)
    else:
        out.print_line("There are no channels yet.")
        out.print_suggestion("Add one", Command("channel add", "NAME", "URL --default"))


@group.command("default")
def choose_default(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="If left out, the default is shown.")] = None,
    none: Annotated[bool, typer.Option("--none", help="Have no default.")] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Choose the channel that hears of failures in your tasks that name none."""
    if name and none:
        raise BadInput("Give a name or --none, not both.")
    session, out = open_session(), Terminal(as_json)
    chosen = channels.set_default(session, name) if name or none else channels.get_default(session)
    if as_json:
        out.print_json({"name": chosen})
    elif chosen:
        out.print_paragraph(f"{chosen} hears of failures in your tasks that name no channel.")
    else:
        out.print_paragraph("You have no default channel, so a task that names none alerts only the inbox.")


@group.command("test")
def test_channel(name: ChannelName, yes: Yes = False, as_json: Json = False) -> None:
    """Send a test message now, and say whether it arrived."""
    out, name = Terminal(as_json), channels.send_test_message(open_session(), name)
    if as_json:
        out.print_json({"to": name, "status": DeliveryStatus.DELIVERED})
    else:
        out.print_paragraph(f"The test reached {name}.")


@group.command("remove")
def remove_channel(name: ChannelName, yes: Yes = False, as_json: Json = False) -> None:
    """Remove a channel, and delete its address."""
    session, out = open_session(), Terminal(as_json)
    status = channels.find(session, name)
    channels.require_removable(session, status.channel)
    if not yes:
        out.require_yes(f"Remove the channel {status.channel.name}? {status.loss}".strip(), "Nothing was removed.")
    removed = channels.remove(session, name)
    if as_json:
        out.print_json(documents.channel(removed))
    else:
        out.print_paragraph(f"Removed the channel {removed.channel.name}. {removed.loss}".strip())


@group.command("key")
def print_key(as_json: Json = False) -> None:
    """Print the key that signs webhooks which name no secret of their own."""
    from remit.control.deliveries import get_signing_key

    signing_key = get_signing_key(open_session())
    if as_json:
        Terminal(as_json).print_json({"key": signing_key})
    else:
        print(signing_key)


def _describe(status: ChannelStatus) -> str:
    dead = status.trouble and status.trouble.dead and format_count(status.trouble.dead, "dead letter")
    failing = status.error and f"failing: {status.error}"
    return "; ".join(str(part) for part in (status.is_default and "your default", dead, failing) if part)
