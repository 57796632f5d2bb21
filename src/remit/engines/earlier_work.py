"""Tells an agent what became of the work of its last attempt, or of the run that a reply continues."""

import os
from collections.abc import Iterator

from remit.engines.port import AttemptContext
from remit.engines.quoting import fence
from remit.model.outcome import Outcome, Reason
from remit.model.outcome_advice import describe_outcome
from remit.model.reply import Reply
from remit.model.request import Request

_MOST_FILES = 50
_SUMMARY_CHARS = 2_000
_BEFORE_THE_WORK = (
    Reason.UNAVAILABLE,
    Reason.WORKSPACE_UNREACHABLE,
    Reason.REPOSITORY_UNREACHABLE,
    Reason.PRECHECK_FAILED,
)


def describe_last_attempt(request: Request) -> Iterator[str]:
    """Yield the paragraphs that tell a retry how the last attempt ended, and which of its work is still there."""
    if not (last := request.last_attempt):
        return
    opening = f"This is attempt {request.attempt} of this run."
    if last.reason in _BEFORE_THE_WORK and not (last.usage.tokens or last.may_have_acted):
        yield f"{opening} None of the work has been done, as the last attempt ended before it got that far."
        return
    yield " ".join([opening, "You do not have the last attempt's conversation.", *_list_what_is_left(request)])
    account = [describe_outcome(last)]
    account += [f"Its summary: {last.summary[:_SUMMARY_CHARS]}"] if last.summary else []
    yield fence("Remit's account of the last attempt", "\n".join([*account, *_list_changed_files(last)]))


def _list_what_is_left(request: Request) -> Iterator[str]:
    definition, granted = request.definition, request.authority.permissions
    if not definition.engine.remote:
        if definition.repository:
            yield "Its clone was discarded: none of its commits or edits is in this one, so do that work again."
        if granted.write or granted.unconfined:
            where = " outside the clone" if definition.repository else ""
            yield f"The files that earlier attempts changed{where} have not been put back, so go on from how they are."
        yield "What it put in $REMIT_ARTIFACTS and $TMPDIR is gone, and $REMIT_NOTES is as it left it."
    yield "Whatever it did elsewhere, such as sending a message, still stands: check before you repeat it."


def _list_changed_files(outcome: Outcome) -> list[str]:
    if not (changes := outcome.changes) or not changes.count:
        return []
    lines = [f"{file.kind} {file.path}" for file in changes.files[:_MOST_FILES]]
    more = [f"and {changes.count - len(lines):,} more"] if changes.count > len(lines) else []
    return ["Files that stay changed:", *lines, *more]


def describe_replied_work(reply: Reply, request: Request, context: AttemptContext) -> Iterator[str]:
    """Yield the sentences that tell a reply's agent which of its earlier work it has."""
    if request.definition.engine.remote:
        return
    last, granted = reply.earlier[-1], request.authority.permissions
    if request.definition.repository:
        if last.outcome.work is None or (last.outcome.work.count and not last.outcome.work.branch):
            yield "What you did in the clone in your last run could not be kept, and is not there now."
        if reply.run_with_commits:
            yield "The clone is at the last of your commits that were kept, with any uncommitted files committed."
        else:
            yield "The clone has none of your commits, and is at the branch as it is today."
        yield "Files that git ignores were not kept."
    if any(run.was_undone for run in reply.earlier):
        which = "your last run" if last.was_undone else "an earlier run"
        yield f"The owner has undone the changes that {which} made to files, so look before you rely on them."
    elif granted.write or granted.unconfined:
        yield "The files that you changed in place have not been put back, but others may have changed them since."
    if reply.run_with_artifacts and os.listdir(context.scratch.artifacts):
        yield "$REMIT_ARTIFACTS holds the files that were kept from there."
    else:
        yield "$REMIT_ARTIFACTS is empty."
    yield "What you put in $TMPDIR is gone."
