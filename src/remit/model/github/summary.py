"""What a person or a model needs of a GitHub payload, most of which is addresses and ids."""

from collections.abc import Iterator

from remit.model.github.payloads import CHECKS
from remit.model.loose_json import LooseJson

_LINE_CHARS = 500
_LISTED = 20
_OF_EVENT = ("action", "repository.full_name", "sender.login", "label.name", "ref", "before", "after", "compare")
_OF_SUBJECT = (
    *("number", "title", "name", "display_title", "html_url", "details_url", "user.login", "author_association"),
    *("state", "draft", "base.ref", "head.ref", "head.sha", "head.repo.full_name", "diff_url"),
    *("conclusion", "app.name", "head_branch", "check_suite.head_branch", "head_sha", "head_commit.message"),
    *("jobs_url", "logs_url", "check_runs_url", "output.title"),
)
_LONG = ("body", "output.summary", "output.text")


def gist(payload: LooseJson) -> str:
    """Each line starts with its place in the payload. Long texts come last, so that a cut takes nothing else."""
    subjects = [key for key in ("issue", "pull_request", *CHECKS) if payload[key].value]
    short = [*_OF_EVENT, *(f"{subject}.{path}" for subject in subjects for path in _OF_SUBJECT)]
    lines = [f"{path}: {shown}" for path in short if (shown := _line(payload[path]))]
    for subject in subjects:
        lines += _listed(payload, f"{subject}.labels", "name")
        lines += _listed(payload, f"{subject}.pull_requests", "number")
    lines += _listed(payload, "commits", "id", "author.name", "message")
    long = (f"{subject}.{path}" for subject in subjects for path in _LONG)
    return "\n".join([*lines, *(f"{path}:\n{payload[path].text}" for path in long if payload[path].text)])


def _listed(payload: LooseJson, path: str, *keys: str) -> Iterator[str]:
    items = payload[path].items
    for item in items[:_LISTED]:
        yield f"{path}[]: {' '.join(_line(item[key]) for key in keys)[:_LINE_CHARS]}"
    if items[_LISTED:]:
        yield f"{path}[]: and {len(items) - _LISTED:,} more"


def _line(part: LooseJson) -> str:
    text = str(part.value).lower() if isinstance(part.value, int) else part.text
    return " ".join(text[:_LINE_CHARS].split())
