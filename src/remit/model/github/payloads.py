"""Reads GitHub's payloads, in which any part may be missing or of another type."""

import json
import re
from datetime import UTC, datetime
from urllib.parse import unquote_to_bytes

from remit.model.errors import BadInput
from remit.model.github.comments import list_bodies, list_first_words
from remit.model.github.filters import (
    APPLIES_TO,
    CHECK_FAILED,
    CLOSED,
    COMMENT_EVENTS,
    ISSUE_COMMENTED,
    MERGED,
    PULL_COMMENTED,
    PUSH,
    REVIEWED,
    GitHubEvent,
)
from remit.model.github.markdown import find_own_mark
from remit.model.loose_json import LooseJson

CHECKS = ("check_run", "check_suite", "workflow_run")
FAILURES = ("failure", "timed_out", "startup_failure")
_EVENTS = {
    # A draft is passed over when it is opened, so it must get its turn when it is ready.
    **{("pull_request", action): "pull_request.opened" for action in ("opened", "reopened", "ready_for_review")},
    ("pull_request", "labeled"): "pull_request.labeled",
    ("pull_request", "synchronize"): "pull_request.updated",
    ("issues", "opened"): "issue.opened",
    ("issues", "labeled"): "issue.labeled",
    ("pull_request", "closed"): CLOSED,
    ("issue_comment", "created"): ISSUE_COMMENTED,
    ("pull_request_review_comment", "created"): PULL_COMMENTED,
    ("pull_request_review", "submitted"): REVIEWED,
}
_SUBJECTS = {kind: "issue" if kind.startswith("issue") else "pull_request" for kind, _ in _EVENTS}
"""The key under which each kind of payload has its issue or pull request."""


def extract_json(body: bytes) -> bytes:
    """Take the JSON out of a webhook's body. GitHub sends it bare, or as the one field of a form."""
    if not body.startswith(b"payload="):
        return body
    return unquote_to_bytes(body.removeprefix(b"payload=").partition(b"&")[0].replace(b"+", b" "))


def parse_payload(body: bytes) -> LooseJson:
    """Parse a payload. Raises BadInput unless it is a JSON object."""
    try:
        payload = json.loads(body.decode())
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise BadInput("The body is not a JSON object. In GitHub, set the content type to application/json.")
    return LooseJson(payload)


def read_event(kind: str, payload: LooseJson) -> GitHubEvent | str:
    """Read the event in a payload, or say why no task could start on it. `kind` is the X-GitHub-Event header."""
    if kind == "ping":
        return "The address and the secret are right."
    if kind == "push":
        return _read_push(payload)
    if kind in CHECKS:
        return _read_check(kind, _require_object(payload, kind), payload)
    if kind not in _SUBJECTS:
        return "Remit starts no task on this kind of event."
    _require_object(payload, _SUBJECTS[kind])
    if not (event := _EVENTS.get((kind, payload["action"].text))):
        return "Remit starts no task on this action."
    return _read_activity(event, payload)


def read_time(value: LooseJson) -> datetime | None:
    """Read one of GitHub's timestamps, or return None if the value is not one."""
    try:
        instant = datetime.fromisoformat(value.text)
    except ValueError:
        return None
    return instant.astimezone(UTC) if instant.tzinfo and 1970 < instant.year < 3000 else None


def _read_activity(event: str, payload: LooseJson) -> GitHubEvent:
    """Read an event of an issue or a pull request."""
    pull = payload["pull_request"]
    subject = pull if pull.value else payload["issue"]
    if event == CLOSED and (pull["merged"].value or pull["merged_at"].value):
        event = MERGED
    if event == ISSUE_COMMENTED and payload["issue.pull_request"].value:
        event = PULL_COMMENTED
    labels = [payload["label"]] if event.endswith(".labeled") else subject["labels"].items
    repository, number = payload["repository.full_name"].text, subject["number"].of_type(int)
    texts = [subject["body"].text] if payload["action"].text == "opened" else list_bodies(payload)
    identity, happened_at = _identify_activity(event, payload, subject)
    return GitHubEvent(
        event,
        f"{repository}#{number or ''}",
        *_identify_user(payload["sender"]),
        branch=pull["base.ref"].text,
        labels=tuple(label["name"].text for label in labels),
        is_draft=event in APPLIES_TO["drafts"] and pull["draft"].of_type(bool),
        # Not `head.repo.fork`, which is true of every branch of a repository that is itself a fork.
        is_fork=bool(pull.value) and event != MERGED and _is_other_repository(pull["head.repo"], payload),
        repository=repository,
        number=number,
        commit=read_commit(pull["head.sha"]),
        first_words=list_first_words(payload),
        review=payload["review.id"].of_type(int) or payload["comment.pull_request_review_id"].of_type(int),
        has_own_mark=any(map(find_own_mark, texts)),
        subject_mark=find_own_mark(subject["body"].text),
        pushed_branch=pull["head.ref"].text if payload["action"].text == "synchronize" else None,
        identity=f"#{number} {identity}",
        happened_at=happened_at,
    )


def _identify_activity(event: str, payload: LooseJson, subject: LooseJson) -> tuple[str, datetime | None]:
    """Return what tells an event from the others of its issue, and its time if that must tell it too."""
    action = payload["action"].text
    if event in COMMENT_EVENTS:
        part = "comment" if payload["comment"].value else "review"
        return f"{part} {payload[part]['id'].of_type(int)}", None
    if action == "synchronize":
        return f"updated {read_commit(subject['head.sha'])}", None
    if action == "opened" or event == MERGED:
        return event, None
    return f"{action} {payload['label.name'].text[:100]}", read_time(subject["updated_at"])


def read_commit(value: LooseJson) -> str | None:
    return value.text if re.fullmatch(r"[0-9a-f]{40}", value.text) else None


def _read_push(payload: LooseJson) -> GitHubEvent | str:
    if not (ref := payload["ref"].text):
        raise _missing_key_error("ref")
    if not ref.startswith("refs/heads/"):
        return "It is the push of a tag, and not of a branch."
    if payload["deleted"].value:
        return "It is the deletion of a branch."
    branch, repository = ref.removeprefix("refs/heads/"), payload["repository.full_name"].text
    return GitHubEvent(
        PUSH,
        f"{repository}@{branch}",
        *_identify_user(payload["sender"]),
        branch,
        repository=repository,
        commit=read_commit(payload["after"]),
        pushed_branch=branch,
        identity=f"push {branch[:255]} {read_commit(payload['before'])} {read_commit(payload['after'])}",
    )


def _read_check(kind: str, check: LooseJson, payload: LooseJson) -> GitHubEvent | str:
    if payload["action"].text != "completed" or check["conclusion"].text not in FAILURES:
        return "The check has not failed."
    suite = check["check_suite"] if kind == "check_run" else check
    branch = suite["head_branch"].text
    # GitHub also lists the pull requests that other repositories have opened from this branch.
    listed = check["pull_requests"].items or suite["pull_requests"].items
    pulls = [pull for pull in listed if not _is_other_repository(pull["base.repo"], payload)]
    is_fork = _is_check_of_fork(check, branch, pulls, payload)
    suite_id = check["check_suite_id"].of_type(int) or suite["id"].of_type(int)
    return GitHubEvent(
        CHECK_FAILED,
        f"{payload['repository.full_name'].text}@{branch}",
        *_identify_checked_user(check, payload["sender"]),
        branch=branch if is_fork is False else None,  # anyone can call a branch of their fork `main`
        is_fork=is_fork,
        suite=suite_id,
        repository=payload["repository.full_name"].text,
        number=pulls[0]["number"].of_type(int) if len(pulls) == 1 and is_fork is False else None,
        commit=read_commit(check["head_sha"]),
        identity=f"suite {suite_id}",
    )


def _is_check_of_fork(check: LooseJson, branch: str, pulls: list[LooseJson], payload: LooseJson) -> bool | None:
    if check["workflow_id"].value or check["head_repository"].value:
        return _is_other_repository(check["head_repository"], payload)
    if not branch:
        return True
    if any(_is_other_repository(pull["head.repo"], payload) is False for pull in pulls):
        return False
    # Other apps' checks of a fork have no branch. Those of Actions have the fork's, and only its workflow_run tells.
    return None if check["app.slug"].text == "github-actions" else False


def _identify_checked_user(check: LooseJson, sender: LooseJson) -> tuple[str | None, bool | None]:
    """Identify whose commit was checked. The sender may be the app that ran the check, which says nothing of that."""
    if check["actor"].value:
        return _identify_user(check["actor"])
    if sender["login"].text.lower() != f"{check['app.slug'].text.lower()}[bot]":
        return _identify_user(sender)
    author = check["head_commit.author.name"].text
    return None, author.endswith("[bot]") if author else None


def _identify_user(user: LooseJson) -> tuple[str | None, bool | None]:
    """Return a user's login, and whether the user is a bot. Both are None if there is no login."""
    login = user["login"].text
    return (login, user["type"].text == "Bot" or login.lower().endswith("[bot]")) if login else (None, None)


def _is_other_repository(repository: LooseJson, payload: LooseJson) -> bool | None:
    """Whether a repository is not the one that the event came from. None if the payload does not tell."""
    for key in ("id", "full_name"):
        if (other := repository[key].value) and (own := payload["repository"][key].value):
            return bool(other != own)
    return None


def _require_object(payload: LooseJson, key: str) -> LooseJson:
    if not payload[key].of_type(dict):
        raise _missing_key_error(key)
    return payload[key]


def _missing_key_error(key: str) -> BadInput:
    return BadInput(f"The payload has no `{key}`, which that kind of event must have. Check X-GitHub-Event.")
