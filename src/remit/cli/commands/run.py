"""run."""

import itertools
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.exit_codes import NOT_SUCCEEDED
from remit.cli.options import Json, Name, Yes
from remit.cli.render import words
from remit.cli.render.transcript import POLL_SECONDS, follow, print_transcript
from remit.cli.run_summary import report_ending
from remit.cli.signals import on_stop_signal
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.disclosure import disclosed
from remit.control.queries import inspect
from remit.control.runs import start_cancel
from remit.control.session import Session
from remit.model.advice import Command, linked_step, next_step
from remit.model.errors import Refused
from remit.model.ids import short
from remit.model.outcome import Status
from remit.model.run import Run
from remit.model.worker import Role
from remit.scheduler.loop import Loop
from remit.scheduler.sweep_result import SweepResult

_PULL_REQUEST_SECONDS = 15
_LOOK_SECONDS = 0.25


def run(
    name: Name,
    key: Annotated[
        str | None, typer.Option(metavar="K", help="Run only once for this key, however often asked.")
    ] = None,
    missed: Annotated[bool, typer.Option("--missed", help="Run its latest missed slot.")] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """It goes through the same gate and sandbox as a scheduled run, and needs no server. Ctrl-C cancels it.

    Where a server and workers share the store, or its `runs_on` asks for it, a worker runs it.
    With no server, it also sees its chain and deliveries through, and says what is left.
    """
    session, aside, settled = open_session(), Terminal(as_json, stderr=True), threading.Event()
    session.require_workers()
    interrupted = threading.Event()

    def interrupt() -> None:
        interrupted.set()
        loop.abort(session.actor.name)

    with (
        Loop(session.store, session.home, session.config, Role.RUN) as loop,
        on_stop_signal(interrupt),
    ):
        fired, is_new = start_cancel.fire(session, name, key=key, missed=missed, reserved_for=loop.id)
        if not is_new:
            aside.warn(f"That key has been used, so nothing new was started. This is run {short(fired.id)}.")
        if not session.may_read:
            return _run_unseen(aside, session, loop, fired)
        is_over = settled.is_set if is_new and fired.reserved_for else lambda: _is_left(session, fired)
        # In a thread, so that a slow reader cannot keep this worker from renewing its lease.
        printer = threading.Thread(target=_stream, args=(session, fired, is_over, as_json), daemon=True)
        printer.start()
        loop.run(partial(_narrate, aside, fired, set()))
    settled.set()
    if is_new and not fired.reserved_for:
        _see_through_elsewhere(aside, session, fired, printer, interrupted)
    printer.join()
    found = _with_its_pull_request(session, fired)
    report_ending(aside, session, found)
    if found.run.status is not Status.SUCCEEDED:
        raise typer.Exit(NOT_SUCCEEDED)
    return None


def _run_unseen(aside: Terminal, session: Session, loop: Loop, fired: Run) -> None:
    """For a token that may start a run, but not read what it prints. One that goes to a worker is not waited for."""
    seen = [fired]
    loop.run(lambda sweep: seen.extend(run for run in (*sweep.retrying, *sweep.finished) if run.id == fired.id))
    [receipt] = inspect.receipts(session, seen[-1:])
    if aside.as_json:
        aside.document(disclosed(session, "run", documents.receipt(receipt)))
    else:
        aside.tell(f"Run {short(fired.id)} of {fired.task}: {receipt.run.status}.")
    if receipt.run.status is not Status.SUCCEEDED:
        raise typer.Exit(NOT_SUCCEEDED)


def _see_through_elsewhere(
    aside: Terminal, session: Session, fired: Run, printer: threading.Thread, interrupted: threading.Event
) -> None:
    questions_told = 0
    with on_stop_signal(interrupted.set):
        while printer.is_alive() and not interrupted.is_set():
            with suppress(Refused):  # the store is away, and the printer waits for it
                run = inspect.receipt(session, fired.id).run
                if run.awaits_answer and (asked := run.story.count("asked")) > questions_told:
                    questions_told = asked
                    _tell_soon(aside, _how_to_answer(run))
            printer.join(_LOOK_SECONDS)
    if interrupted.is_set():
        _cancel_elsewhere(aside, session, fired)


def _cancel_elsewhere(aside: Terminal, session: Session, fired: Run) -> None:
    """The run goes on while the store is away, so this waits for it. Another Ctrl-C gives up."""
    for tries in itertools.count():
        try:
            start_cancel.cancel(session, fired.id)
            return
        except Refused as error:
            if error.code == "finished":
                return
            if error.code != "store-unavailable":
                raise
            if not tries:
                aside.warn(f"Run {short(fired.id)} is not cancelled yet. {error.message} Trying again.")
            time.sleep(_LOOK_SECONDS)


def _with_its_pull_request(session: Session, fired: Run) -> inspect.Receipt:
    """A server opens it in this worker's place, and is given a moment for that."""
    deadline = time.monotonic() + _PULL_REQUEST_SECONDS
    while True:
        found = inspect.receipt(session, fired.id)
        is_coming = found.pull_request and not (found.pull_request.link or found.pull_request.error)
        if not is_coming or time.monotonic() > deadline or not inspect.scheduler_is_alive(session):
            return found
        time.sleep(POLL_SECONDS)


def _is_left(session: Session, fired: Run) -> bool:
    return inspect.is_over(session, fired.id) or inspect.receipt(session, fired.id).run.awaits_approval


def _narrate(aside: Terminal, fired: Run, said: set[str], sweep: SweepResult) -> None:
    """What the transcript does not show. A stalled terminal must not hold up the worker, so a thread prints it."""
    lines = [
        f"{run.task} will be tried again {words.relative(run.start_at)}." for run in sweep.retrying if run.start_at
    ]
    lines += [f"{run.task} has started, as run {short(run.id)}." for run in sweep.started if run.id != fired.id]
    lines += map(_how_to_answer, sweep.asking)
    if fired.task_id in sweep.held_tasks - said:
        said.add(fired.task_id)
        lines.append(
            f"{fired.task} is waiting its turn. " + next_step("To see what is ahead of it", Command("why", fired.task))
        )
    for line in lines:
        _tell_soon(aside, line)


def _tell_soon(aside: Terminal, line: str) -> None:
    timer = threading.Timer(2 * POLL_SECONDS, aside.tell, (line, "dim"))  # after the output that led to it
    timer.daemon = True
    timer.start()


def _how_to_answer(run: Run) -> str:
    return linked_step(f"{run.task} is waiting for you", Command("answer", short(run.id), options="'TEXT'"))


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
