"""undo."""

from remit.app import open_session
from remit.cli.options import Json, RunId, Yes
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control import undo as undoing
from remit.control.undo import Undoing
from remit.model.ids import short
from remit.model.wording import counted

_SHOWN = 200


def undo(run: RunId, yes: Yes = False, as_json: Json = False) -> None:
    """Whatever has been edited since the run is left alone."""
    session, out = open_session(), Terminal(as_json)
    planned = undoing.plan(session, run)
    if not yes and (count := len(planned.paths("restore")) + len(planned.paths("remove"))):
        out.require_terminal()
        _print(out, planned, {"restore": "restore", "remove": "remove", "leave": "leave"})
        out.require_yes(f"Undo run {short(planned.run.id)} in {counted(count, 'path')}?", "Nothing was undone.")
    done = undoing.undo(session, planned.run.id)
    if as_json:
        out.document(documents.undoing(done))
    elif len(done.paths("none")) == len(done.steps) and not done.gaps:
        out.say("Everything is already as it was before the run.")
    else:
        _print(out, done, {"restore": "restored", "remove": "removed", "leave": "left alone"})


def _print(out: Terminal, found: Undoing, labels: dict[str, str]) -> None:
    steps = sorted((step for step in found.steps if step.action in labels), key=lambda step: step.action != "leave")
    rows = [(labels[step.action], (f"{step.path}: {step.why}", "yellow") if step.why else step.path) for step in steps]
    out.fields([*rows[:_SHOWN], ("and", f"{len(rows) - _SHOWN:,} more" if rows[_SHOWN:] else None)])
    for why in found.gaps:
        out.warn(f"Undo is partial. {why}")
