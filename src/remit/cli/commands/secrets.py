"""secret set, secret list, secret delete."""

import sys
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, Yes
from remit.cli.render import words
from remit.cli.terminal import Terminal
from remit.control import documents, secrets
from remit.model.advice import Command, linked_step
from remit.model.errors import BadInput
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
    kept = secrets.put(session, name, _read_value(name))
    if as_json:
        out.document(documents.secret(kept))
    elif kept.tasks:
        out.tell(f"Set the secret {name}. It is used by {', '.join(kept.tasks)}.")
    else:
        out.tell(f"Set the secret {name}. No task uses it yet.")
        out.tell(
            "A run can read it if `permissions.secrets` names it. Do not name a key that Remit itself uses, "
            "for a model, GitHub or an MCP server: those stay outside the sandbox."
        )


@group.command("list")
def list_secrets(as_json: Json = False) -> None:
    """List secrets and the tasks that use them. No command shows a value."""
    out, found = Terminal(as_json), secrets.listed(open_session())
    if as_json:
        out.document([documents.secret(each) for each in found])
    elif not found:
        out.say("There are no secrets yet.")
        out.suggest("Set one", Command("secret set", "NAME"))
    else:
        out.table(
            ("name", "set", "by", "tasks"),
            [
                ((each.secret.name, "bold"), words.local(each.secret.set_at), each.secret.set_by, ", ".join(each.tasks))
                for each in found
            ],
        )


@group.command("delete")
def delete_secret(name: SecretName, yes: Yes = False, as_json: Json = False) -> None:
    """Delete a secret. A run that is going keeps its copy."""
    session, out = open_session(), Terminal(as_json)
    found = secrets.find(session, name)
    users = f" It is used by {', '.join(found.tasks)}." if found.tasks else ""
    if not yes:
        out.require_yes(f"Delete the secret {name}?{users}", "Nothing was deleted.")
    secrets.delete(session, name)
    if as_json:
        out.document(documents.secret(found))
    else:
        out.tell(f"Deleted the secret {name}.{users}")


def _read_value(name: str) -> str:
    if sys.stdin is not None and sys.stdin.isatty():
        from remit.cli.hidden_input import ask_hidden

        given = ask_hidden(f"Value of {name} (not shown): ")
    else:
        # Enough over the limit that what is too large stays so without its line ending.
        given = sys.stdin.buffer.read(SECRET_BYTES + 8) if sys.stdin else b""
    text = given.decode("utf-8-sig", errors="surrogateescape")
    return text[:-1].removesuffix("\r") if text.endswith("\n") else text
