"""run."""

import os
import sys
import threading
from collections.abc import Callable
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.main import NOT_SUCCEEDED
from remit.cli.options import Json, Name, Yes
from remit.cli.render.runs import print_summary, suggest_undo, usage, verdict
from remit.cli.render.transcript import follow, print_transcript
from remit.cli.signals import on_stop_signal
from remit.cli.terminal import Terminal
from remit.control import documents, inspect, runs
from remit.control.session import Session
from remit.model.ids import short
from remit.model.outcome import Status
from remit.model.run import Run
from remit.model.worker import Role
from remit.scheduler.loop import Loop


def run(
    name: Name,
    key: Annotated[
        str | None, typer.Option(metavar="K", help="Run only once for this key, however often asked.")
    ] = None,
    missed: Annotated[bool, typer.Option("--missed", help="Run its latest missed slot.")] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """It goes through the same gate and sandbox as a scheduled run, and needs no server. Ctrl-C cancels it."""
    session, aside, settled = open_session(), Terminal(as_json, stderr=True), threading.Event()
    with (
        Loop(session.store, session.home, session.config, Role.RUN) as loop,
        on_stop_signal(lambda: loop.abort(session.actor.name)),
    ):
        fired, is_new = runs.fire(session, name, key=key, missed=missed, reserved_for=loop.id)
        if not is_new:
            aside.warn(f"That key has been used, so nothing new was started. This is run {short(fired.id)}.")
        is_over = settled.is_set if is_new else lambda: inspect.is_over(session, fired.id)
        # In a thread, so that a slow reader cannot keep this worker from renewing its lease.
        printer = threading.Thread(target=_stream, args=(session, fired, is_over, as_json), daemon=True)
        printer.start()
        loop.run(lambda _: None)
    settled.set()
    printer.join()
    found = inspect.receipt(session, fired.id)
    if as_json:
        aside.document(documents.receipt(found))
    else:
        # A command's summary is the end of what has just been printed. An agent's has been seen only as a call.
        if (outcome := found.run.outcome) and outcome.exit_code is None and outcome.usage.input_tokens:
            print_summary(Terminal(False), outcome)
        verdict(aside, found.run)
        if found.run.outcome and (used := usage(found.run.outcome.usage)):
            aside.say((used, "dim"))
        aside.suggest("The receipt", f"remit receipt {short(fired.id)}")
        suggest_undo(aside, found.run)
    if found.run.status is not Status.SUCCEEDED:
        raise typer.Exit(NOT_SUCCEEDED)


def _stream(session: Session, fired: Run, is_over: Callable[[], bool], as_json: bool) -> None:
    entries = follow(inspect.transcript(session, fired), is_over)
    try:
        if not as_json:
            print_transcript(Terminal(False), entries)
    except OSError:
        # The reader has gone, as `head` does. The run goes on.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    for _ in entries:
        pass
