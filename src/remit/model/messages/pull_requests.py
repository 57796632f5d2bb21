"""Writes the title and body of a run's pull request."""

import re

from remit.model.definition import Definition
from remit.model.github.closing import disarm_closing, disarm_closing_in_markdown
from remit.model.github.markdown import contain_markdown, disarm_commands, disarm_mentions, quote_as_code
from remit.model.messages.wording import format_count
from remit.model.outcome import CloneResult, Outcome
from remit.model.run import Run
from remit.model.text.safe_text import make_printable

_TITLE_CHARS = 100
_SUMMARY_CHARS = 15_000  # GitHub takes 65,536 for the body, and disarming can make it much longer


def write_title(run: Run, work: CloneResult, definition: Definition) -> str:
    """Write the title: the agent's own, or else the first line of its summary or of the task's description."""
    outcome = run.outcome or Outcome()
    summary = outcome.summary if definition.is_agent else None
    lines = make_printable(outcome.title or summary or definition.description or "").strip().splitlines()
    subject = re.sub(r"^#+ +", "", lines[0]) if lines else f"change {format_count(work.count, 'file')}"
    title = subject if len(subject) <= _TITLE_CHARS else subject[:_TITLE_CHARS] + "…"
    # A squash merge makes it a commit's message, where no Markdown protects a mention.
    title = re.sub(r"(?<![A-Za-z0-9])@(?=\w)", "@\u200b", title if outcome.title else f"{run.task}: {title}")
    return disarm_closing(title, work.closes)


def write_commit_subject(outcome: Outcome, definition: Definition) -> str | None:
    """Write the subject of the commit that takes what a run left uncommitted, if there are words for it."""
    lines = make_printable(outcome.title or definition.description or "").strip().splitlines()
    return lines[0][:_TITLE_CHARS] if lines else None


def write_body(run: Run, work: CloneResult, definition: Definition, *, is_addition: bool) -> str:
    """Write the description or, for an addition, the comment: the summary, and then where it comes from."""
    did = f"added commit {(work.commit or '')[:12]}" if is_addition else "opened this"
    return _write_summary(run, work, definition, did, closes=None if is_addition else work.closes)


def write_answer(run: Run, work: CloneResult, definition: Definition) -> str:
    """Write the comment by which a run that has no new commit answers a comment on its pull request."""
    return _write_summary(run, work, definition, "answered with no new commit", closes=None)


def _write_summary(run: Run, work: CloneResult, definition: Definition, did: str, *, closes: int | None) -> str:
    summary = make_printable(run.outcome.summary or "" if run.outcome else "").strip()
    text = summary[:_SUMMARY_CHARS]
    text = text and (contain_markdown(text) if definition.is_agent else quote_as_code(text))
    parts = [
        disarm_commands(disarm_mentions(disarm_closing_in_markdown(text, work.closes))),
        "[The receipt has the rest.]" if summary[_SUMMARY_CHARS:] else "",
        f"Closes #{closes}." if closes else "",
        "---" if text else "",
        f"Remit {did} for run `{run.id}` of the task `{run.task}`. No person has reviewed it.",
    ]
    return "\n\n".join(filter(None, parts))
