"""Summarises a GitHub payload for a person or a model. Most of a payload is addresses and ids, which are left out."""

from collections.abc import Iterator

from remit.model.github.payloads import CHECKS
from remit.model.loose_json import LooseJson

_LINE_CHARS = 500
_MOST_LISTED = 20
_EVENT_PATHS = ("action", "repository.full_name", "sender.login", "label.name", "ref", "before", "after", "compare")
_SUBJECT_PATHS = (
    *("number", "title", "name", "display_title", "html_url", "details_url", "user.login", "author_association"),
    *("state", "draft", "merged", "path", "line"),
    *("base.ref", "head.ref", "head.sha", "head.repo.full_name", "diff_url"),
    *("conclusion", "app.name", "head_branch", "check_suite.head_branch", "head_sha", "head_commit.message"),
    *("jobs_url", "logs_url", "check_runs_url", "output.title"),
)
_LONG_TEXT_PATHS = ("body", "output.summary", "output.text")


def summarise_payload(payload: LooseJson) -> str:
    """Write a payload's main parts as lines of `path: value`. Long texts come last, so a cut takes nothing else."""
    subjects = [key for key in ("comment", "review", "issue", "pull_request", *CHECKS) if payload[key].value]
    if "pull_request" in subjects and "issue" in subjects:  # which says nothing more
        subjects.remove("issue")
    short = [*_EVENT_PATHS, *(f"{subject}.{path}" for subject in subjects for path in _SUBJECT_PATHS)]
    lines = [f"{path}: {shown}" for path in short if (shown := _to_line(payload[path]))]
    for subject in subjects:
        lines += _list_lines(payload, f"{subject}.labels", "name")
        lines += _list_lines(payload, f"{subject}.pull_requests", "number")
    lines += _list_lines(payload, "commits", "id", "author.name", "message")
    long = (f"{subject}.{path}" for subject in subjects for path in _LONG_TEXT_PATHS)
    return "\n".join([*lines, *(f"{path}:\n{payload[path].text}" for path in long if payload[path].text)])


def _list_lines(payload: LooseJson, path: str, *keys: str) -> Iterator[str]:
    items = payload[path].items
    for item in items[:_MOST_LISTED]:
        yield f"{path}[]: {' '.join(_to_line(item[key]) for key in keys)[:_LINE_CHARS]}"
    if items[_MOST_LISTED:]:
        yield f"{path}[]: and {len(items) - _MOST_LISTED:,} more"


def _to_line(part: LooseJson) -> str:
    text = str(part.value).lower() if isinstance(part.value, int) else part.text
    return " ".join(text[:_LINE_CHARS].split())
