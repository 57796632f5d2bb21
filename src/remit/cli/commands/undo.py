"""undo."""

import typer

from remit.app import open_session
from remit.cli.exit_codes import NOT_SUCCEEDED
from remit.cli.options import Json, RunId, Yes
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.runs import undo as undoing
from remit.control.runs.undo import Undoing
from remit.model.ids import short
from remit.model.wording import counted

_SHOWN = 200


def undo(run: RunId, yes: Yes = False, as_json: Json = False) -> None:
    """Whatever has been edited since the run is left alone. It exits 1 unless all is as it was before the run."""
    session, out = open_session(), Terminal(as_json)
    if not yes:
        run = _confirm(out, undoing.plan(session, run))
    done = undoing.undo(session, run)
    if as_json:
        out.document(documents.undoing(done))
    elif not (done.count or done.is_partial):
        out.say("Everything is already as it was before the run.")
    else:
        _print(out, done, {"restore": "restored", "remove": "removed", "leave": "left alone"})
        if done.is_partial:
            out.warn(
                f"Only part was put back: {counted(done.count, 'path')}." if done.count else "Nothing was put back."
            )
    if done.is_partial:
        raise typer.Exit(NOT_SUCCEEDED)


def _confirm(out: Terminal, planned: Undoing) -> str:
    """Gives the id of the run that was shown."""
    if planned.count:
        out.require_terminal()
        _print(out, planned, {"restore": "restore", "remove": "remove", "leave": "leave"})
        question = f"Undo run {short(planned.run.id)} in {counted(planned.count, 'path')}?"
        out.require_yes(question, "Nothing was undone.")
    return planned.run.id


def _print(out: Terminal, found: Undoing, labels: dict[str, str]) -> None:
    steps = sorted((step for step in found.steps if step.action in labels), key=lambda step: step.action != "leave")
    rows = [(labels[step.action], (f"{step.path}: {step.why}", "yellow") if step.why else step.path) for step in steps]
    out.fields([*rows[:_SHOWN], ("and", f"{len(rows) - _SHOWN:,} more" if rows[_SHOWN:] else None)])
    for why in found.gaps:
        out.warn(f"Undo is partial. {why}")
