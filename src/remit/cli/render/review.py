"""The review of a task."""

from remit.cli.render import words
from remit.cli.render.tasks import print_work
from remit.cli.terminal import Terminal, labelled
from remit.control.approval.review import Review
from remit.model.ids import short


def print_review(out: Terminal, review: Review) -> None:
    task, expires_at = review.offer.task, review.offer.expires_at
    revision = f"  revision {task.revision.number} ({short(task.revision.digest)}), by {task.revision.author}  "
    out.say((task.name, "bold"), revision, words.state(task))
    if task.definition.description:
        out.quote(task.definition.description, "italic")
    print_work(out, task.definition)
    out.heading("When")
    if preview := review.preview:
        times = [words.in_zone(time, preview.timezone) for time in preview.times] or ["none: its time has passed"]
        schedule = f"{preview.description} ({preview.timezone})"
        out.fields([("schedule", schedule), *labelled("next", times), *labelled("note", preview.notes)])
    elif not task.definition.starts_by_itself:
        out.fields([("schedule", "none: it runs by hand")])
    out.fields(review.policies.items())
    if task.paused_for:
        out.fields([("pause", f"it was {task.pause_in_words}, and stays so until it is resumed or enabled by name")])
    out.heading("It may")
    out.fields(row for label, values in review.allowed.items() for row in labelled(label, values))
    ignored = [f"a refusal of {target}" for target in review.offer.authority.ignored]
    until = words.moment(expires_at) if expires_at else "revoked"
    out.fields([("sandbox", review.sandbox), *labelled("ignores", ignored), ("until", until)])
    if review.never:
        out.heading("It may never")
        for line in review.never:
            out.say(f"  {line}")
    if review.diff:
        out.heading(f"Changes since revision {review.last_approved}, the last that was approved")
        out.diff(review.diff)
    out.say()
    print_warnings(out, review)


def print_warnings(out: Terminal, review: Review, *, named: bool = False) -> None:
    label = f"Warning for {review.offer.task.name}" if named else "Warning"
    for warning in review.warnings:
        out.tell((f"{label}: " + warning), "bold red" if warning in review.grave_warnings else "yellow")
