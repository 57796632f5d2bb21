"""When Remit opens a pull request for a run, and what it says."""

import re

from remit.model.definition import Definition
from remit.model.grants.grant import Grant
from remit.model.outcome import CloneResult
from remit.model.run import Run
from remit.model.text.safe_text import printable
from remit.model.wording import counted

_TITLE_CHARS = 100
_SUMMARY_CHARS = 15_000  # GitHub takes 65,536 for the body, and fencing and defusing can quadruple it
_ACTS = re.compile(r"(?i)(@(?=\w)|#(?=\d)|\bGH-(?=\d)|/(?:issues|pull)/(?=\d))")


def title(run: Run, work: CloneResult, definition: Definition) -> str:
    summary = run.outcome.summary if run.outcome and definition.is_agent else None
    lines = printable(summary or definition.description or "").strip().splitlines()
    said = lines[0].lstrip("# ") if lines else f"change {counted(work.count, 'file')}"
    return _inert(f"{run.task}: {said if len(said) <= _TITLE_CHARS else said[:_TITLE_CHARS] + '…'}")


def body(run: Run) -> str:
    opening = f"Remit opened this for run `{run.id}` of the task `{run.task}`. No person has reviewed it."
    if not (summary := printable(run.outcome.summary or "" if run.outcome else "").strip()):
        return opening
    text = _inert(summary[:_SUMMARY_CHARS]) + ("\n[The receipt has the rest.]" if summary[_SUMMARY_CHARS:] else "")
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{opening}\n\nThe run's summary:\n\n{fence}text\n{text}\n{fence}"


def _inert(text: str) -> str:
    """A fence is not enough: a squash merge makes this a commit's message, where `fixes #1` would close an issue."""
    return _ACTS.sub("\\1\u200b", text)


def objection(granted: Grant, latest: Grant, *, is_disabled: bool, has_expired: bool) -> str | None:
    """Why what a run left under its grant may no longer be published."""
    if granted.revoked_at:
        return "Its grant has been revoked."
    if not latest.authority.permissions.pull_request:
        return "The task's grant no longer allows pull requests."
    if has_expired:
        return "The task's grant has expired."
    return "Its owner has been disabled." if is_disabled else None
