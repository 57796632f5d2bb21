"""`remit webhook`, which shows where a task takes events, makes its secret, and prints a run's event."""

import sys
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.guidance import suggest_next_steps
from remit.cli.options import Json, Name, Yes
from remit.cli.render.formatting import format_local_time, format_state
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.address import is_server_listening
from remit.control.session import Session, scope_of
from remit.control.webhooks import webhook_secrets
from remit.model.advice import Command, linked_step
from remit.model.errors import BadInput
from remit.model.task import State
from remit.model.text.safe_text import make_printable


def webhook(
    name: Name,
    rotate: Annotated[bool, typer.Option("--rotate", help="Make a new secret. The old one stops at once.")] = False,
    event: Annotated[str | None, typer.Option(metavar="RUN", help="Print the event that fired this run.")] = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """The first time, this makes the task's secret and shows it. It cannot be shown again."""
    out, session = Terminal(as_json), open_session()
    if event is not None:
        if rotate:
            raise BadInput("Give --rotate or --event, not both.")
        return _print_event(out, session, name, event)
    hook = _confirm_and_rotate(out, session, name, yes) if rotate else webhook_secrets.describe(session, name)
    if not hook.stored and session.actor.has_scope(scope_of(webhook_secrets.rotate)):
        hook = webhook_secrets.rotate(session, hook.task.id, only_first=True)
    if as_json:
        out.print_json(documents.webhook(hook))
    else:
        _print_hook(out, hook)
    if hook.secret and hook.task.definition.polls_until_it_has_secret:
        out.print_warning("With a secret, it does not poll GitHub. To have both, give it `poll: true` under `github`.")
    if not hook.is_readable:
        out.print_warning(
            "Its secret cannot be decrypted, so no event is taken. "
            + linked_step("Make another", Command("webhook", name, options="--rotate"))
        )
    if not is_server_listening(session):
        out.print_warning(
            "No server is listening, so no event can arrive. " + linked_step("Start one", Command("serve"))
        )
    return None


def _confirm_and_rotate(out: Terminal, session: Session, name: str, yes: bool) -> webhook_secrets.WebhookInfo:
    """Replace a task's webhook secret, asking first if it has one. After a no, the webhook is returned as it was."""
    if not yes and (hook := webhook_secrets.describe(session, name)).stored:
        if not out.confirm(f"Whatever holds the secret of {hook.task.name} is refused from now on. Rotate it?"):
            return hook
        name = hook.task.id
    return webhook_secrets.rotate(session, name)


def _print_hook(out: Terminal, hook: webhook_secrets.WebhookInfo) -> None:
    task, stored = hook.task, hook.stored
    secret_status = f"made by {stored.set_by}, {format_local_time(stored.set_at)}" if stored else "none yet"
    out.print_line((task.name, "bold"), "  ", format_state(task))
    # Not as fields, which are folded to fit and then cannot be copied.
    for label, value in (
        ("address", hook.url),
        ("for GitHub", hook.github_url),
        ("secret", hook.secret or secret_status),
    ):
        if value:
            out.print_line((f"  {label:<12} ", "dim"), value)
    if hook.secret:
        out.print_line("Give the secret to the sender now. It cannot be shown again.")
    elif stored:
        out.print_suggestion("To replace the secret", Command("webhook", task.name, options="--rotate"))
    if task.state is not State.ENABLED:
        suggest_next_steps(out, task)


def _print_event(out: Terminal, session: Session, name: str, run: str) -> None:
    from remit.control.webhooks.receive import read_event_body

    body = read_event_body(session, name, run)
    if out.as_json:
        out.print_json({"bytes": len(body), "body": body.decode(errors="replace")})
    elif sys.stdout.isatty():
        print(make_printable(body.decode(errors="replace")))
    else:
        sys.stdout.buffer.write(body)
