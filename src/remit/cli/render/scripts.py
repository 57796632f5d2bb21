"""Prints the scripts that a task names, and the changes to them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from remit.cli.terminal import Terminal, label_rows
from remit.model.access.scripts import ScriptChange

if TYPE_CHECKING:
    from remit.control.approval.review import Review


def print_scripts(out: Terminal, review: "Review") -> None:
    """Print the text of each script in a review, and list what its commands run that cannot be pinned."""
    for script in review.scripts:
        _print_heading(out, f"Script {script.title}")
        out.print_fields([("file", script.facts), ("note", script.note)])
        if script.lines:
            out.print_quote("\n".join(script.lines))
    if unpinned := review.offer.unpinned_scripts:
        out.print_heading("Not shown or pinned, as only a run can tell what it is")
        out.print_fields(label_rows("runs", unpinned))


def print_script_changes(out: Terminal, changes: Iterable[ScriptChange | None]) -> None:
    for change in filter(None, changes):
        _print_heading(out, f"Changes to {change.path} since it was approved")
        out.print_fields([("note", change.note)])
        out.print_diff(change.diff.split("\n") if change.diff else ())


def _print_heading(out: Terminal, title: str) -> None:
    out.print_heading(title.replace("\n", "\\n"))
