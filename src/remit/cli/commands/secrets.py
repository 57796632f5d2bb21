"""`remit secret`, whose commands set, list and delete secrets."""

import sys
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, Yes
from remit.cli.render.formatting import format_local_time
from remit.cli.terminal import Terminal
from remit.control import documents, secrets
from remit.model.advice import Command, linked_step
from remit.model.errors import BadInput, Refused
from remit.model.secrets.secret import SECRET_BYTES, check_secret_name

group = typer.Typer(add_completion=False, rich_markup_mode=None)

SecretName = Annotated[str, typer.Argument(metavar="NAME", help="The variable that a run gets it as.")]


# Whatever else is typed is taken in here, since a usage error would print it back.
@group.command("set", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def set_secret(context: typer.Context, name: SecretName, yes: Yes = False, as_json: Json = False) -> None:
    """Keep a secret, or replace one.

    The value comes from standard input, less one line ending. At a terminal it is asked for, and not shown.
    """
    if context.args or "=" in name:
        raise BadInput(
            "A value is never an argument, where other users and your shell's history would see it. "
            + linked_step(
                "Give it on standard input, or type it when asked",
                Command("secret set", "NAME", needs_terminal=True),
            )
        )
    check_secret_name(name)
    session, out = open_session(), Terminal(as_json)
    try:
        verb, stored = (
            "Set",
            secrets.put(session, name, value := read_hidden_value(f"Value of {name}"), may_replace=False),
        )
    except Refused as error:
        if error.code != "secret-exists":
            raise
        verb, stored = "Replaced", secrets.put(session, name, value)
    if as_json:
        out.print_json(documents.secret(stored))
    elif stored.users:
        out.print_paragraph(f"{verb} the secret {name}. It is used by {', '.join(stored.users)}.")
    elif purpose := secrets.describe_own_use(name):
        out.print_paragraph(f"{verb} the secret {name}. Remit uses it {purpose}, so a manifest need not name it.")
    else:
        out.print_paragraph(f"{verb} the secret {name}. No task uses it yet.")
        out.print_paragraph(
            "A run can read it if `permissions.secrets` names it. With `permissions.credentials`, a run uses it "
            "without seeing it. Do not name a key that Remit itself uses, "
            "for a model, GitHub or an MCP server: those stay outside the sandbox."
        )


@group.command("list")
def list_secrets(as_json: Json = False) -> None:
    """List secrets and the tasks and channels that use them. No command shows a value."""
    out, entries = Terminal(as_json), secrets.list_secrets(open_session())
    if as_json:
        out.print_json([documents.secret(entry) for entry in entries])
    elif not entries:
        out.print_line("There are no secrets yet.")
        out.print_suggestion("Set one", Command("secret set", "NAME"))
    else:
        out.print_table(
            ("name", "set", "by", "used by"),
            [
                (
                    (entry.secret.name, "bold"),
                    format_local_time(entry.secret.set_at),
                    entry.secret.set_by,
                    ", ".join(entry.users),
                )
                for entry in entries
            ],
        )


@group.command("delete")
def delete_secret(name: SecretName, yes: Yes = False, as_json: Json = False) -> None:
    """Delete a secret. A run that is going keeps its copy."""
    session, out = open_session(), Terminal(as_json)
    entry = secrets.find(session, name)
    used_by = f" It is used by {', '.join(entry.users)}." if entry.users else ""
    used_by += " No alert or result can be sent there without it." if entry.channels else ""
    if not yes:
        out.require_yes(f"Delete the secret {name}?{used_by}", "Nothing was deleted.")
    secrets.delete(session, name)
    if as_json:
        out.print_json(documents.secret(entry))
    else:
        out.print_paragraph(f"Deleted the secret {name}.{used_by}")


def read_hidden_value(label: str) -> str:
    """Read a secret's value from the terminal, unseen, or from standard input. One line ending is dropped."""
    if sys.stdin is not None and sys.stdin.isatty():
        from remit.cli.hidden_input import ask_hidden

        raw = ask_hidden(f"{label} (not shown): ")
    else:
        # Enough over the limit that what is too large stays so without its line ending.
        raw = sys.stdin.buffer.read(SECRET_BYTES + 8) if sys.stdin else b""
    text = raw.decode("utf-8-sig", errors="surrogateescape")
    return text[:-1].removesuffix("\r") if text.endswith("\n") else text
