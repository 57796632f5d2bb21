"""`remit halt`, which stops all runs, or lets them start again."""

from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, Yes
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control import halt as halts
from remit.control.session import Session
from remit.model.errors import BadInput
from remit.model.messages.wording import format_count


def halt(
    lift: Annotated[bool, typer.Option("--lift", help="Let runs start again.")] = False,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Shown until it is lifted.")] = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """It outlasts a restart. Slots that fall meanwhile are skipped, and deliveries still go out."""
    if lift and reason:
        raise BadInput("--reason goes with halting, and not with --lift.")
    session, out = open_session(), Terminal(as_json)
    if lift:
        _lift_halt(out, session)
    else:
        _begin_halt(out, session, reason)


def _begin_halt(out: Terminal, session: Session, reason: str | None) -> None:
    current_halt, cancelled = halts.halt(session, reason)
    if out.as_json:
        out.print_json(documents.halt(current_halt))
        return
    if cancelled:
        out.print_line(f"Cancelled {format_count(cancelled, 'live run')}.")
    out.print_paragraph(halts.describe_halt_with_advice(current_halt), "bold red")


def _lift_halt(out: Terminal, session: Session) -> None:
    was_halted = halts.lift(session)
    if out.as_json:
        out.print_json(documents.halt(None))
    else:
        out.print_line("Lifted the halt." if was_halted else "Remit was not halted.")
