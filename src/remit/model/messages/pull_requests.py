"""Writes the title and body of a run's pull request, and decides whether it may still be opened."""

import re

from remit.model.definition import Definition
from remit.model.grants.grant import Grant
from remit.model.messages.wording import format_count
from remit.model.outcome import CloneResult
from remit.model.run import Run
from remit.model.text.safe_text import make_printable

_TITLE_CHARS = 100
_SUMMARY_CHARS = 15_000  # GitHub takes 65,536 for the body, and fencing and defusing can quadruple it
_REFERENCES = re.compile(r"(?i)(@(?=\w)|#(?=\d)|\bGH-(?=\d)|/(?:issues|pull)/(?=\d))")
"""The starts of mentions and of references to issues, which GitHub acts on."""


def write_title(run: Run, work: CloneResult, definition: Definition) -> str:
    """Write the title, from the first line of an agent's summary or of the task's description."""
    summary = run.outcome.summary if run.outcome and definition.is_agent else None
    lines = make_printable(summary or definition.description or "").strip().splitlines()
    subject = lines[0].lstrip("# ") if lines else f"change {format_count(work.count, 'file')}"
    return _defuse_references(
        f"{run.task}: {subject if len(subject) <= _TITLE_CHARS else subject[:_TITLE_CHARS] + '…'}"
    )


def write_body(run: Run) -> str:
    """Write the body, with the run's summary quoted as plain text."""
    opening = f"Remit opened this for run `{run.id}` of the task `{run.task}`. No person has reviewed it."
    if not (summary := make_printable(run.outcome.summary or "" if run.outcome else "").strip()):
        return opening
    text = _defuse_references(summary[:_SUMMARY_CHARS]) + (
        "\n[The receipt has the rest.]" if summary[_SUMMARY_CHARS:] else ""
    )
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{opening}\n\nThe run's summary:\n\n{fence}text\n{text}\n{fence}"


def _defuse_references(text: str) -> str:
    """Break mentions and references to issues with a zero-width space.

    A code fence is not enough: a squash merge makes this a commit's message, where `fixes #1` would close an issue.
    """
    return _REFERENCES.sub("\\1\u200b", text)


def explain_why_unpublishable(granted: Grant, latest: Grant, *, is_disabled: bool, has_expired: bool) -> str | None:
    """Say why a run's work may no longer be published, or return None if it may.

    `granted` is the grant that the run had, and `latest` is its task's newest.
    """
    if granted.revoked_at:
        return "Its grant has been revoked."
    if not latest.authority.permissions.pull_request:
        return "The task's grant no longer allows pull requests."
    if has_expired:
        return "The task's grant has expired."
    return "Its owner has been disabled." if is_disabled else None
