"""`remit run`, `try`, `learn` and `reply`, which start a run now, stream its transcript, and report what came of it.

Each imports what it needs when it is called, so that `run` can have its runner load at the same time.
"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from remit.cli.options import Json, Name, Names, Params, RunId, WriteManifest, Yes, split_parameters
from remit.cli.terminal import Terminal
from remit.model.errors import BadInput
from remit.model.limits import PROMPT_CHARS
from remit.model.run import Run
from remit.scheduler.runners import start_first_runner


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
    runner = start_first_runner()
    from remit.app import open_session
    from remit.cli.running import run_and_report
    from remit.control.runs import run_actions

    session, stderr = open_session(), Terminal(as_json, stderr=True)
    session.require_workers()

    def start(worker: str) -> tuple[Run, bool]:
        return run_actions.start(
            session, name, key=key, missed=missed, parameters=split_parameters(params), reserved_for=worker
        )

    run_and_report(stderr, session, start, runner)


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
    from remit.app import open_session
    from remit.cli.running import run_and_report
    from remit.cli.trials import ask_to_try
    from remit.control.runs import trials

    session, given = open_session(), split_parameters(params)
    session.require_workers()
    trial = trials.offer_from_manifest(session, file, name)
    ask_to_try(Terminal(as_json), session, trial, given, yes=yes)

    def start(worker: str) -> tuple[Run, bool]:
        return trials.start_trial(session, trial, given, reserved_for=worker), True

    run_and_report(Terminal(as_json, stderr=True), session, start)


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
    from remit.app import open_session
    from remit.cli import learning
    from remit.cli.running import carry_out_run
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

        if fired := carry_out_run(Terminal(as_json, stderr=True), session, start):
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
    from remit.app import open_session
    from remit.cli.running import run_and_report
    from remit.control.runs.reply import reply_to_run

    session, stderr = open_session(), Terminal(as_json, stderr=True)
    session.require_workers()
    if text == "-":
        text = sys.stdin.buffer.read(8 * PROMPT_CHARS).decode(errors="replace")
    run_and_report(stderr, session, lambda worker: (reply_to_run(session, earlier, text, reserved_for=worker), True))
