"""Reads GitHub's payloads, in which any part may be missing or of another type."""

import json
from urllib.parse import unquote_to_bytes

from remit.model.errors import BadInput
from remit.model.github.filters import CHECK_FAILED, PUSH, GitHubEvent
from remit.model.loose_json import LooseJson

CHECKS = ("check_run", "check_suite", "workflow_run")
_FAILURES = ("failure", "timed_out", "startup_failure")
_EVENTS = {
    # A draft is passed over when it is opened, so it must get its turn when it is ready.
    **{("pull_request", action): "pull_request.opened" for action in ("opened", "reopened", "ready_for_review")},
    ("pull_request", "labeled"): "pull_request.labeled",
    ("pull_request", "synchronize"): "pull_request.updated",
    ("issues", "opened"): "issue.opened",
    ("issues", "labeled"): "issue.labeled",
}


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
    if kind not in ("pull_request", "issues"):
        return "Remit starts no task on this kind of event."
    subject = _require_object(payload, kind.removesuffix("s"))
    if not (event := _EVENTS.get((kind, payload["action"].text))):
        return "Remit starts no task on this action."
    labels = [payload["label"]] if event.endswith(".labeled") else subject["labels"].items
    is_pull = kind == "pull_request"
    return GitHubEvent(
        event,
        f"{payload['repository.full_name'].text}#{subject['number'].of_type(int) or ''}",
        *_identify_user(payload["sender"]),
        branch=subject["base.ref"].text,
        labels=tuple(label["name"].text for label in labels),
        is_draft=is_pull and subject["draft"].of_type(bool),
        # Not `head.repo.fork`, which is true of every branch of a repository that is itself a fork.
        is_fork=is_pull and _is_other_repository(subject["head.repo"], payload),
    )


def _read_push(payload: LooseJson) -> GitHubEvent | str:
    if not (ref := payload["ref"].text):
        raise _missing_key_error("ref")
    if not ref.startswith("refs/heads/"):
        return "It is the push of a tag, and not of a branch."
    if payload["deleted"].value:
        return "It is the deletion of a branch."
    branch = ref.removeprefix("refs/heads/")
    return GitHubEvent(
        PUSH, f"{payload['repository.full_name'].text}@{branch}", *_identify_user(payload["sender"]), branch
    )


def _read_check(kind: str, check: LooseJson, payload: LooseJson) -> GitHubEvent | str:
    if payload["action"].text != "completed" or check["conclusion"].text not in _FAILURES:
        return "The check has not failed."
    suite = check["check_suite"] if kind == "check_run" else check
    branch = suite["head_branch"].text
    # GitHub also lists the pull requests that other repositories have opened from this branch.
    listed = check["pull_requests"].items or suite["pull_requests"].items
    pulls = [pull for pull in listed if not _is_other_repository(pull["base.repo"], payload)]
    is_fork = _is_check_of_fork(check, branch, pulls, payload)
    return GitHubEvent(
        CHECK_FAILED,
        f"{payload['repository.full_name'].text}@{branch}",
        *_identify_checked_user(check, payload["sender"]),
        branch=branch if is_fork is False else None,  # anyone can call a branch of their fork `main`
        is_fork=is_fork,
        suite=check["check_suite_id"].of_type(int) or suite["id"].of_type(int),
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
