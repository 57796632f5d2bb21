"""`remit undo`, which puts back the files that an agent's run changed."""

import typer

from remit.app import open_session
from remit.cli.exit_codes import NOT_SUCCEEDED
from remit.cli.options import Json, RunId, Yes
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.runs import undo as undoing
from remit.control.runs.undo import UndoResult
from remit.model.ids import shorten_id
from remit.model.messages.wording import format_count

_MAX_PATHS_SHOWN = 200


def undo(run: RunId, yes: Yes = False, as_json: Json = False) -> None:
    """Whatever has been edited since the run is left alone. It exits 1 unless all is as it was before the run."""
    session, out = open_session(), Terminal(as_json)
    if not yes:
        run = _confirm_undo(out, undoing.plan_undo(session, run))
    result = undoing.undo_run(session, run)
    if as_json:
        out.print_json(documents.undoing(result))
    elif not (result.count or result.is_partial):
        out.print_line("Everything is already as it was before the run.")
    else:
        _print_steps(out, result, {"restore": "restored", "remove": "removed", "leave": "left alone"})
        if result.is_partial:
            out.print_warning(
                f"Only part was put back: {format_count(result.count, 'path')}."
                if result.count
                else "Nothing was put back."
            )
    if result.is_partial:
        raise typer.Exit(NOT_SUCCEEDED)


def _confirm_undo(out: Terminal, planned: UndoResult) -> str:
    """Show what the undo would do and ask for a yes. Returns the id of the run shown, so that no other is undone."""
    if planned.count:
        out.require_terminal()
        _print_steps(out, planned, {"restore": "restore", "remove": "remove", "leave": "leave"})
        question = f"Undo run {shorten_id(planned.run.id)} in {format_count(planned.count, 'path')}?"
        out.require_yes(question, "Nothing was undone.")
    return planned.run.id


def _print_steps(out: Terminal, undo_report: UndoResult, labels: dict[str, str]) -> None:
    """Print each path under the label of its action, those left alone first, and then why the undo is partial."""
    steps = sorted(
        (step for step in undo_report.steps if step.action in labels), key=lambda step: step.action != "leave"
    )
    rows = [(labels[step.action], (f"{step.path}: {step.why}", "yellow") if step.why else step.path) for step in steps]
    out.print_fields(
        [
            *rows[:_MAX_PATHS_SHOWN],
            ("and", f"{len(rows) - _MAX_PATHS_SHOWN:,} more" if rows[_MAX_PATHS_SHOWN:] else None),
        ]
    )
    for gap in undo_report.gaps:
        out.print_warning("Undo is partial. " + gap)
