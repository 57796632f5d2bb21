"""`remit run`, `try`, `learn` and `reply`, which start a run now, stream its transcript, and report what came of it."""

import itertools
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.exit_codes import NOT_SUCCEEDED
from remit.cli.options import Json, Name, Names, Params, RunId, WriteManifest, Yes, split_parameters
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
from remit.model.errors import BadInput, Refused
from remit.model.ids import shorten_id
from remit.model.limits import PROMPT_CHARS
from remit.model.outcome import Status
from remit.model.run import Run
from remit.model.worker import Role
from remit.scheduler.loop import Loop
from remit.scheduler.sweep_result import SweepResult

_GITHUB_WAIT_SECONDS = 15
_STORE_POLL_SECONDS = 0.25


def run(
    name: Name,
    key: Annotated[
        str | None, typer.Option(metavar="K", help="Run only once for this key, however often asked.")
    ] = None,
    missed: Annotated[bool, typer.Option("--missed", help="Run its latest missed slot.")] = False,
    params: Params = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """It goes through the same gate and sandbox as a scheduled run, and needs no server. Ctrl-C cancels it.

    Where a server and workers share the store, or its `runs_on` asks for it, a worker runs it.
    With no server, it also sees its chain and deliveries through, and says what is left.
    """
    session, stderr = open_session(), Terminal(as_json, stderr=True)
    session.require_workers()

    def start(worker: str) -> tuple[Run, bool]:
        return run_actions.start(
            session, name, key=key, missed=missed, parameters=split_parameters(params), reserved_for=worker
        )

    _run_and_report(stderr, session, start)


def try_task(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A manifest, or a folder of them.", readable=False)],
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Needed unless just one task is new or changed.")
    ] = None,
    params: Params = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """It shows what has changed and asks. The approved revision goes on as it is.

    A trial delivers nothing, fires no child, opens no pull request, and leaves the task's notes and summaries alone.
    What it does with its own rights is real, and it counts against budgets.
    """
    from remit.cli.trials import ask_to_try  # review is slow to import
    from remit.control.runs import trials

    session, given = open_session(), split_parameters(params)
    session.require_workers()
    trial = trials.offer_from_manifest(session, file, name)
    ask_to_try(Terminal(as_json), session, trial, given, yes=yes)

    def start(worker: str) -> tuple[Run, bool]:
        return trials.start_trial(session, trial, given, reserved_for=worker), True

    _run_and_report(Terminal(as_json, stderr=True), session, start)


def learn(
    names: Names = None,
    at_next_run: Annotated[
        bool, typer.Option("--next", help="Run nothing now: watch the next run, and propose in the inbox.")
    ] = False,
    everything: Annotated[bool, typer.Option("--all", help="With --next, every unconfined shell task.")] = False,
    stop: Annotated[bool, typer.Option("--stop", help="Take back --next.")] = False,
    write_manifest: WriteManifest = False,
    only_manifest: Annotated[
        bool, typer.Option("--manifest-only", help="Run nothing: write the task's permissions into its manifest.")
    ] = False,
    params: Params = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Run it and save the draft, but approve nothing.")] = False,
    as_json: Json = False,
) -> None:
    """It asks first, since the task runs once, for real, with all of your rights. Only an admin may."""
    from remit.cli import learning  # review is slow to import
    from remit.control.learning.one_run import start_one_run

    if bool(names) == everything:
        raise BadInput("Name the task to learn, or pass --all --next.")
    if only_manifest + write_manifest + (at_next_run or stop) > 1:
        raise BadInput("Give only one of --next, --write-manifest and --manifest-only.")
    if not (at_next_run or stop) and len(names or ()) != 1:
        raise BadInput("Learning runs a task for real, so name one at a time. To watch their next runs, add --next.")
    if params and (at_next_run or stop or only_manifest):
        raise BadInput("--param is for a run that starts now.")
    session, out = open_session(), Terminal(as_json)
    if stop:
        learning.stop_watching(out, session, names or None)
    elif at_next_run or not names:
        learning.watch_next_runs(out, session, names or None)
    elif only_manifest:
        learning.write_manifest_only(out, session, names[0])
    else:
        session.require_workers()
        offer = learning.ask_to_run_once(out, session, names[0], yes=yes)

        def start(worker: str) -> tuple[Run, bool]:
            return start_one_run(session, offer, split_parameters(params), reserved_for=worker), True

        if fired := _carry_out_run(Terminal(as_json, stderr=True), session, start):
            learning.report_learning(out, session, fired, yes=yes, write_manifest=write_manifest)


def reply(
    earlier: RunId,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="In quotes, or - to read it from standard input.")],
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """A new run goes on from that run's conversation and work, under the task's grant, and streams as `run` does.

    The task must still be at the same revision. A task's name stands for its latest run.
    """
    from remit.control.runs.reply import reply_to_run

    session, stderr = open_session(), Terminal(as_json, stderr=True)
    session.require_workers()
    if text == "-":
        text = sys.stdin.buffer.read(8 * PROMPT_CHARS).decode(errors="replace")
    _run_and_report(stderr, session, lambda worker: (reply_to_run(session, earlier, text, reserved_for=worker), True))


def _run_and_report(stderr: Terminal, session: Session, start: Callable[[str], tuple[Run, bool]]) -> None:
    """Carry out a run, print what came of it, and exit with an error unless it succeeded."""
    if not (fired := _carry_out_run(stderr, session, start)):
        return
    receipt = _wait_for_github(session, fired)
    report_finished_run(stderr, session, receipt)
    if receipt.run.status is not Status.SUCCEEDED:
        raise typer.Exit(NOT_SUCCEEDED)


def _carry_out_run(stderr: Terminal, session: Session, start: Callable[[str], tuple[Run, bool]]) -> Run | None:
    """Start a run with this process as its worker, and stream its transcript until it is over.

    `start` takes the worker's id, and returns the run and whether it is new. This returns the run, or None if the
    actor may not read it, and has been told its status.
    """
    as_json, settled, interrupted = stderr.as_json, threading.Event(), threading.Event()

    def interrupt() -> None:
        interrupted.set()
        loop.abort(session.actor.name)

    with (
        Loop(session.store, session.home, session.config, Role.RUN) as loop,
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
        is_over = (
            settled.is_set if is_new and fired.reserved_for else lambda: _is_over_or_awaiting_approval(session, fired)
        )
        # In a thread, so that a slow reader cannot keep this worker from renewing its lease.
        printer = threading.Thread(target=_stream_transcript, args=(session, fired, is_over, as_json), daemon=True)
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


def _stream_transcript(session: Session, fired: Run, is_over: Callable[[], bool], as_json: bool) -> None:
    """Print the run's transcript until `is_over`. With `--json` nothing is printed, but it still waits that long."""
    entries = follow_transcript(inspect.open_transcript(session, fired), is_over)
    try:
        if not as_json:
            print_transcript(Terminal(False), entries)
    except OSError:
        # The reader has gone, as `head` does. The run goes on.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    for _ in entries:
        pass
