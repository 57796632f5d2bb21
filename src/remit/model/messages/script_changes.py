"""Writes the notices about scripts that have changed."""

from dataclasses import replace

from remit.model.advice import Command, join_lines, next_step
from remit.model.ids import shorten_id
from remit.model.messages.approval_request import quote_text
from remit.model.notices import Notice, NoticeKind
from remit.model.outcome import Reason
from remit.model.run import Run

_MAX_SHOWN = 5


def write_script_notice(task: str) -> str:
    """Write the notice for a change that has not stopped its task."""
    accept = next_step("To accept the change", Command("approve", task))
    return f"A script of {task} has changed since it was approved. The task goes on running it. " + accept


def add_script_diffs(notice: Notice, run: Run | None) -> Notice:
    """Return a notice with the diffs of its run's scripts, if it is about them.

    This is for the inbox only, since a script's text must not go to a channel.
    """
    if not (run and run.outcome and (changes := run.outcome.script_changes)):
        return notice
    is_stop = run.outcome.reason is Reason.SCRIPT_CHANGED and notice.kind in (NoticeKind.ATTENTION, NoticeKind.FAILURE)
    if not (is_stop or notice.kind is NoticeKind.SCRIPT):
        return notice
    lines = [notice.message]
    for change in changes[:_MAX_SHOWN]:
        lines.append(f"In {change.path}: {change.note or ''}".rstrip().replace("\n", "\\n"))
        lines += [quote_text(change.diff, Command("receipt", shorten_id(run.id)))] if change.diff else []
    return replace(notice, message=join_lines(lines))
