"""`remit open`, which prints a link that signs a browser in to the pages."""

from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, Yes
from remit.cli.terminal import Terminal
from remit.control.accounts import signing_in
from remit.control.address import is_server_listening
from remit.model.advice import Command, linked_step


def open_pages(
    user: Annotated[str | None, typer.Option(metavar="NAME", help="Make the link for this person.")] = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """It works once, within 15 minutes."""
    session = open_session()
    link = signing_in.create_link(session, user)
    if as_json:
        Terminal(as_json).print_json({"url": link})
    else:
        print(link, flush=True)
    if not is_server_listening(session):
        Terminal(as_json, stderr=True).print_warning(
            "No server is listening, so the link leads nowhere yet. " + linked_step("Start one", Command("serve"))
        )
