"""Prints the review of a task: what it runs, when, and what it may touch."""

from remit.cli.render.formatting import format_in_zone, format_state, format_time_and_distance
from remit.cli.render.scripts import print_script_changes, print_scripts
from remit.cli.render.tasks import print_task_work
from remit.cli.terminal import Terminal, label_rows
from remit.control.approval.review import Review
from remit.model.ids import shorten_id


def print_review(out: Terminal, review: Review) -> None:
    task, expires_at = review.offer.task, review.offer.expires_at
    revision = f"  revision {task.revision.number} ({shorten_id(task.revision.digest)}), by {task.revision.author}  "
    out.print_line((task.name, "bold"), revision, format_state(task))
    if task.definition.description:
        out.print_quote(task.definition.description, "italic")
    print_task_work(out, task.definition)
    print_scripts(out, review)
    out.print_heading("When")
    if preview := review.preview:
        times = [format_in_zone(time, preview.timezone) for time in preview.times] or ["none: its time has passed"]
        schedule = f"{preview.description} ({preview.timezone})"
        out.print_fields([("schedule", schedule), *label_rows("next", times), *label_rows("note", preview.notes)])
    elif not task.definition.starts_by_itself:
        out.print_fields([("schedule", "none: it runs by hand")])
    out.print_fields(review.policies.items())
    if task.paused_for:
        out.print_fields(
            [("pause", f"it was {task.pause_in_words}, and stays so until it is resumed or enabled by name")]
        )
    print_allowed(out, review)
    out.print_fields([("until", format_time_and_distance(expires_at) if expires_at else "revoked")])
    if review.never:
        out.print_heading("It may never")
        for line in review.never:
            out.print_line(f"  {line}")
    if review.diff:
        out.print_heading(f"Changes since revision {review.last_approved}, the last that was approved")
        out.print_diff(review.diff)
    print_script_changes(out, (script.change for script in review.scripts))
    out.print_line()
    print_warnings(out, review)


def print_allowed(out: Terminal, review: Review) -> None:
    """Print what a run may touch, and the sandbox that holds it to that."""
    out.print_heading("It may")
    out.print_fields(row for label, values in review.allowed.items() for row in label_rows(label, values))
    ignored = [f"a refusal of {target}" for target in review.offer.authority.ignored]
    out.print_fields([("sandbox", review.sandbox), *label_rows("ignores", ignored)])


def print_warnings(out: Terminal, review: Review, *, named: bool = False) -> None:
    """Print a review's warnings, the grave ones in red. With `named`, each says which task it is about."""
    label = f"Warning for {review.offer.task.name}" if named else "Warning"
    for warning in review.warnings:
        out.print_paragraph(f"{label}: " + warning, "bold red" if warning in review.grave_warnings else "yellow")
