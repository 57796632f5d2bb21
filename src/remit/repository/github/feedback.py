"""Reads what has been said of a task's pull request, and how its checks went, as text for the next run."""

from collections.abc import Callable, Iterator
from functools import cache
from urllib.parse import quote

from remit.model.github.markdown import find_own_mark
from remit.model.loose_json import LooseJson
from remit.repository.errors import RepositoryUnreachable
from remit.repository.github.auth import SignedInRepository

READ_RIGHTS = {"pull_requests": "read", "checks": "read", "statuses": "read"}
"""The permissions that an App's token needs for this."""

_REMARK_CHARS = 4_000
_CHECK_CHARS = 1_000
_MOST_CHECKS = 30
_PASSED = ("success", "neutral", "skipped")
_VERDICTS = {"APPROVED": "approved it", "CHANGES_REQUESTED": "requested changes", "DISMISSED": "reviewed (dismissed)"}


def read_discussion(repository: SignedInRepository, pull: LooseJson, most_chars: int) -> str:
    """Return a pull request's title, and the latest of its reviews and comments that fit, oldest first.

    Anyone can comment in a public repository, so there only bots and people who can push are heard.
    """
    number = pull["number"].value
    remarks = [
        *repository.list_all(f"/pulls/{number}/reviews"),
        *repository.list_all(f"/pulls/{number}/comments"),
        *repository.list_all(f"/issues/{number}/comments"),
    ]
    remarks.sort(key=lambda remark: remark["submitted_at"].text or remark["created_at"].text)
    may_push = cache(lambda login: _may_push(repository, login))
    is_public = pull["base.repo.private"].value is False
    kept: list[str] = []
    strangers = 0
    for remark in reversed(remarks):
        if not (text := _describe_remark(remark)):
            continue
        if is_public and remark["user.type"].text != "Bot" and not _is_by_a_writer(remark, may_push):
            strangers += 1
        elif (most_chars := most_chars - len(text)) < 0:
            kept.append("[Earlier comments are left out.]")
            break
        else:
            kept.append(text)
    left_out = [f"[Comments by people who cannot push are left out: {strangers}.]"] if strangers else []
    return "\n\n".join([f"Title: {pull['title'].text}", *(reversed(kept) if kept else ["No comments."]), *left_out])


def read_checks(repository: SignedInRepository, commit: str) -> str:
    """Return a line for each of a commit's checks and statuses, with those that have not passed first."""
    checks: list[tuple[str, str, str]] = []
    unread = []
    for kind, read in (("checks", _list_check_runs), ("statuses", _list_statuses)):
        try:
            checks += read(repository, f"/commits/{quote(commit, safe='')}")
        except RepositoryUnreachable:  # a token may lack these two permissions, and still open pull requests
            unread.append(f"[Remit may not read its {kind}.]")
    checks.sort(key=lambda check: check[1] in _PASSED)
    lines = [
        f"- {name[:200]}: {result}" + (f". {detail[:_CHECK_CHARS]}" if detail and result not in _PASSED else "")
        for name, result, detail in checks[:_MOST_CHECKS]
    ]
    more = [f"[And {len(checks) - len(lines)} more.]"] if checks[_MOST_CHECKS:] else []
    return "\n".join(["Checks of its last commit:", *(lines + more + unread or ["None."])])


def _list_check_runs(repository: SignedInRepository, commit_path: str) -> Iterator[tuple[str, str, str]]:
    for run in repository.list_all(f"{commit_path}/check-runs", "check_runs"):
        detail = " ".join(filter(None, (run[f"output.{key}"].text for key in ("title", "summary", "text"))))
        yield run["name"].text, run["conclusion"].text or run["status"].text, detail


def _list_statuses(repository: SignedInRepository, commit_path: str) -> Iterator[tuple[str, str, str]]:
    for status in repository.list_all(f"{commit_path}/status", "statuses"):
        yield status["context"].text, status["state"].text, status["description"].text


def _describe_remark(remark: LooseJson) -> str | None:
    body, state = remark["body"].text.strip(), remark["state"].text
    if state == "PENDING" or not (body or state in _VERDICTS) or find_own_mark(body):
        return None
    did = _VERDICTS.get(state, "commented")
    if path := remark["path"].text:
        line, original = remark["line"].of_type(int), remark["original_line"].of_type(int)
        did += f" on {path}" + (f", line {line}" if line else f", line {original} (since changed)" if original else "")
    when = remark["submitted_at"].text or remark["created_at"].text
    cut = " [The rest is left out.]" if body[_REMARK_CHARS:] else ""
    return f"{when}, {remark['user.login'].text} {did}" + (f":\n{body[:_REMARK_CHARS]}{cut}" if body else ".")


def _is_by_a_writer(remark: LooseJson, may_push: Callable[[str], bool]) -> bool:
    return bool(login := remark["user.login"].text) and may_push(login)


def _may_push(repository: SignedInRepository, login: str) -> bool:
    response = repository.call("GET", f"/collaborators/{quote(login, safe='')}/permission")
    return response.body["permission"].text in ("admin", "write")
