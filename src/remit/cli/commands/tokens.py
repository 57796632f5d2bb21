"""`remit token`, whose commands create, list and revoke the tokens that programs use."""

from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, Yes
from remit.cli.render.formatting import format_local_time
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.accounts import tokens
from remit.control.approval.approve import parse_expiry
from remit.model.access.actor import Scope
from remit.model.advice import Command
from remit.model.ids import shorten_id

group = typer.Typer(add_completion=False, rich_markup_mode=None)


@group.command()
def create(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What it is for. The audit trail shows it.")],
    scope: Annotated[list[str] | None, typer.Option(metavar="S", help=f"One or more of: {', '.join(Scope)}.")] = None,
    more_scopes: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,
    expires: Annotated[str | None, typer.Option(metavar="90d", help="How long it lasts, or `never`.")] = None,
    user: Annotated[str | None, typer.Option(metavar="NAME", help="Whom it acts for; you by default.")] = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Make a token, and show it this once.

    Only the token goes to standard output, so that a script can keep it.
    """
    scopes = [*(scope or ()), *(more_scopes or ())]
    issued = tokens.create(open_session(), name, scopes, parse_expiry(expires), user)
    if as_json:
        return Terminal(as_json).print_json(documents.issued_token(issued))
    token = issued.token
    until = f"until {format_local_time(token.expires_at)}" if token.expires_at else "until it is revoked"
    print(issued.text, flush=True)
    return Terminal(False, stderr=True).print_paragraph(
        f"It acts for {token.owner} with {', '.join(sorted(token.scopes))}, {until}. It cannot be shown again."
    )


@group.command("list")
def list_tokens(
    everything: Annotated[bool, typer.Option("--all", help="Revoked and expired ones too.")] = False,
    as_json: Json = False,
) -> None:
    """List everyone's tokens, and the browsers that are signed in."""
    out = Terminal(as_json)
    entries = tokens.list_tokens(open_session(), ended_too=everything)
    if as_json:
        out.print_json([documents.token(entry.token, entry.status) for entry in entries])
    elif not entries:
        out.print_line("There are no tokens.")
        out.print_suggestion("Make one", Command("token create", "NAME", options="--scope schedule.read"))
    else:
        rows = [
            (
                shorten_id(token.id),
                (token.name, "bold"),
                token.owner,
                status,
                format_local_time(token.expires_at) if token.expires_at else "never",
                " ".join(sorted(token.scopes)),
            )
            for token, status in ((entry.token, entry.status) for entry in entries)
        ]
        out.print_table(("id", "name", "owner", "status", "expires", "scopes"), rows)


@group.command()
def revoke(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Its name, or the start of its id.")],
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """End a token at once. What it has approved or started stays."""
    out, revoked = Terminal(as_json), tokens.revoke(open_session(), name)
    if as_json:
        out.print_json(documents.token(revoked.token, revoked.status))
    else:
        out.print_paragraph(f"The token {revoked.token.name} of {revoked.token.owner} is {revoked.status}.")
