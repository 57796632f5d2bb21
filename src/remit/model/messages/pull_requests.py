"""Writes the title and body of a run's pull request, and decides whether it may still be opened."""

import re

from remit.model.definition import Definition
from remit.model.github.closing import disarm_closing, disarm_closing_in_markdown
from remit.model.github.markdown import disarm_mentions
from remit.model.grants.grant import Grant
from remit.model.messages.wording import format_count
from remit.model.outcome import CloneResult, Outcome
from remit.model.run import Run
from remit.model.text.safe_text import make_printable

_TITLE_CHARS = 100
_SUMMARY_CHARS = 15_000  # GitHub takes 65,536 for the body, and disarming can make it much longer
_IMAGE_TAG = r"<(?=(?i:img|image|picture|source|video)\b)"
_IMAGE = re.compile(rf"!(?=\[)|{_IMAGE_TAG}")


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
    summary = make_printable(run.outcome.summary or "" if run.outcome else "").strip()
    text = summary[:_SUMMARY_CHARS]
    text = text and (_contain_markdown(text) if definition.is_agent else _quote_as_code(text))
    did = f"added commit {(work.commit or '')[:12]}" if is_addition else "opened this"
    parts = [
        disarm_mentions(disarm_closing_in_markdown(text, work.closes)),
        "[The receipt has the rest.]" if summary[_SUMMARY_CHARS:] else "",
        f"Closes #{work.closes}." if work.closes and not is_addition else "",
        "---" if text else "",
        f"Remit {did} for run `{run.id}` of the task `{run.task}`. No person has reviewed it.",
    ]
    return "\n\n".join(filter(None, parts))


def _contain_markdown(markdown: str) -> str:
    """Keep Markdown from hiding the text after it, and turn its images into links.

    GitHub fetches an image unasked, and its address could carry what the run has read.
    """
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark").enable("table")
    if (last := parser.parse(f"{markdown}\n\nEnd")[-1]).type == "fence":  # it was cut short, or never closed
        markdown += f"\n{last.markup}"
    elif last.type != "paragraph_close":  # as in an HTML comment that is left open
        return _quote_as_code(markdown)
    return _IMAGE.sub("\\g<0>\u200b", markdown) if re.search(_IMAGE_TAG, parser.render(markdown)) else markdown


def _quote_as_code(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"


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
