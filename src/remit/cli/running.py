"""Carries out a run that a command has started, streams its transcript, and reports what came of it."""

import itertools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import typer

from remit.cli.exit_codes import NOT_SUCCEEDED
from remit.cli.render.formatting import format_from_now
from remit.cli.render.transcript import POLL_SECONDS, follow_transcript, print_transcript
from remit.cli.run_summary import report_finished_run
from remit.cli.signals import on_stop_signal
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.disclosure import disclose_document
from remit.control.queries import inspect
from remit.control.runs import run_actions
from remit.control.session import Session
from remit.model.advice import Command, linked_step, next_step
from remit.model.delivery import DeliveryStatus
from remit.model.errors import Refused
from remit.model.ids import shorten_id
from remit.model.outcome import Status
from remit.model.run import Run
from remit.model.worker import Role
from remit.runfiles.transcript import TranscriptEntry
from remit.scheduler.loop import Loop
from remit.scheduler.runners import Runner
from remit.scheduler.sweep_result import SweepResult

_GITHUB_WAIT_SECONDS = 15
_STORE_POLL_SECONDS = 0.25


def run_and_report(
    stderr: Terminal, session: Session, start: Callable[[str], tuple[Run, bool]], runner: Runner | None = None
) -> None:
    """Carry out a run, print what came of it, and exit with an error unless it succeeded."""
    if not (fired := carry_out_run(stderr, session, start, runner)):
        return
    receipt = _wait_for_github(session, fired)
    report_finished_run(stderr, session, receipt)
    if receipt.run.status is not Status.SUCCEEDED:
        raise typer.Exit(NOT_SUCCEEDED)


def carry_out_run(
    stderr: Terminal, session: Session, start: Callable[[str], tuple[Run, bool]], runner: Runner | None = None
) -> Run | None:
    """Start a run with this process as its worker, and stream its transcript until it is over.

    `start` takes the worker's id, and returns the run and whether it is new. This returns the run, or None if the
    actor may not read it, and has been told its status. `runner` is one that has been started already.
    """
    as_json, settled, interrupted = stderr.as_json, threading.Event(), threading.Event()

    def interrupt() -> None:
        interrupted.set()
        loop.abort(session.actor.name)

    with (
        Loop(session.store, session.home, session.config, Role.RUN, first_runner=runner) as loop,
        on_stop_signal(interrupt),
    ):
        fired, is_new = start(loop.id)
        if not is_new:
            stderr.print_warning(
                f"That key has been used, so nothing new was started. This is run {shorten_id(fired.id)}."
            )
        if not session.may_read:
            _run_without_output(stderr, session, loop, fired)
            return None
        is_own = is_new and fired.reserved_for
        is_over = settled.is_set if is_own else lambda: _is_over_or_awaiting_approval(session, fired)
        entries = follow_transcript(
            inspect.open_transcript(session, fired), is_over, settled.wait if is_own else time.sleep
        )
        # In a thread, so that a slow reader cannot keep this worker from renewing its lease.
        printer = threading.Thread(target=_stream_transcript, args=(entries, as_json), daemon=True)
        printer.start()
        loop.run(partial(_announce_sweep, stderr, fired, set()))
    settled.set()
    if is_new and not fired.reserved_for:
        _wait_for_other_worker(stderr, session, fired, printer, interrupted)
    printer.join()
    return fired


def _run_without_output(stderr: Terminal, session: Session, loop: Loop, fired: Run) -> None:
    """Carry out a run and print only its status, for a token that may start runs but not read them.

    A run that goes to another worker is not waited for.
    """
    snapshots = [fired]
    loop.run(lambda sweep: snapshots.extend(run for run in (*sweep.retrying, *sweep.finished) if run.id == fired.id))
    [receipt] = inspect.make_receipts(session, snapshots[-1:])
    if stderr.as_json:
        stderr.print_json(disclose_document(session, "run", documents.receipt(receipt)))
    else:
        stderr.print_paragraph(f"Run {shorten_id(fired.id)} of {fired.task}: {receipt.run.status}.")
    if receipt.run.status is not Status.SUCCEEDED:
        raise typer.Exit(NOT_SUCCEEDED)


def _wait_for_other_worker(
    stderr: Terminal, session: Session, fired: Run, printer: threading.Thread, interrupted: threading.Event
) -> None:
    """Wait while another worker has the run. Say how to answer each of its questions, and cancel it on Ctrl-C."""
    questions_announced = 0
    with on_stop_signal(interrupted.set):
        while printer.is_alive() and not interrupted.is_set():
            with suppress(Refused):  # the store is unavailable, and the printer waits for it
                run = inspect.get_receipt(session, fired.id).run
                if run.awaits_answer and (asked := run.extras.count("asked")) > questions_announced:
                    questions_announced = asked
                    _print_in_background(stderr, _explain_how_to_answer(run))
            printer.join(_STORE_POLL_SECONDS)
    if interrupted.is_set():
        _cancel_on_other_worker(stderr, session, fired)


def _cancel_on_other_worker(stderr: Terminal, session: Session, fired: Run) -> None:
    """Cancel a run that another worker has.

    The run goes on while the store is unavailable, so this keeps trying. Another Ctrl-C gives up.
    """
    for tries in itertools.count():
        try:
            run_actions.cancel(session, fired.id)
            return
        except Refused as error:
            if error.code == "finished":
                return
            if error.code != "store-unavailable":
                raise
            if not tries:
                stderr.print_warning(f"Run {shorten_id(fired.id)} is not cancelled yet. {error.message} Trying again.")
            time.sleep(_STORE_POLL_SECONDS)


def _wait_for_github(session: Session, fired: Run) -> inspect.Receipt:
    """Return the run's receipt, after a short wait for a server to send what it has for GitHub."""
    deadline = time.monotonic() + _GITHUB_WAIT_SECONDS
    while True:
        receipt = inspect.get_receipt(session, fired.id)
        unsent = [each for each in receipt.deliveries if each.is_for_github and each.status is DeliveryStatus.PENDING]
        is_pending = unsent and not unsent[0].error
        if not is_pending or time.monotonic() > deadline or not inspect.is_scheduler_alive(session):
            return receipt
        time.sleep(POLL_SECONDS)


def _is_over_or_awaiting_approval(session: Session, fired: Run) -> bool:
    """Whether there is no more output to wait for: the run has ended, has no worker, or waits for approval."""
    return inspect.is_over(session, fired.id) or inspect.get_receipt(session, fired.id).run.awaits_approval


def _announce_sweep(stderr: Terminal, fired: Run, announced_task_ids: set[str], sweep: SweepResult) -> None:
    """Print what a sweep did that the transcript does not show: retries, chained runs, questions and waiting."""
    lines = [
        f"{run.task} will be tried again {format_from_now(run.start_at)}." for run in sweep.retrying if run.start_at
    ]
    lines += [f"{run.task} has started, as run {shorten_id(run.id)}." for run in sweep.started if run.id != fired.id]
    lines += map(_explain_how_to_answer, sweep.asking)
    if fired.task_id in sweep.held_tasks - announced_task_ids:
        announced_task_ids.add(fired.task_id)
        lines.append(
            f"{fired.task} is waiting its turn. " + next_step("To see what is ahead of it", Command("why", fired.task))
        )
    for line in lines:
        _print_in_background(stderr, line)


def _print_in_background(stderr: Terminal, line: str) -> None:
    """Print a line from a timer thread, so that a stalled terminal cannot hold up the worker."""
    timer = threading.Timer(2 * POLL_SECONDS, stderr.print_paragraph, (line, "dim"))  # after the output that led to it
    timer.daemon = True
    timer.start()


def _explain_how_to_answer(run: Run) -> str:
    return linked_step(f"{run.task} is waiting for you", Command("answer", shorten_id(run.id), options="'TEXT'"))


def _stream_transcript(entries: Iterator[TranscriptEntry], as_json: bool) -> None:
    """Print a run's transcript. With `--json` nothing is printed, but it still waits for the end."""
    try:
        if not as_json:
            print_transcript(Terminal(False), entries)
    except OSError:
        # The reader has gone, as `head` does. The run goes on.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    for _ in entries:
        pass
