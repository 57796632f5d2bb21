"""Carries out a run's action on GitHub. Each first looks for its own effect, so a crash anywhere repeats nothing."""

from collections.abc import Callable, Iterable
from contextlib import closing
from datetime import datetime, timedelta
from typing import Any

from remit.home import Home
from remit.model.delivery import Delivery
from remit.model.github.actions import GitHubAction, LineComment
from remit.model.github.markdown import find_own_mark, mark_as_own
from remit.model.loose_json import LooseJson
from remit.model.repository import GITHUB_PREFIX, GitHubAccess
from remit.repository.errors import RepositoryUnavailable, RepositoryUnreachable
from remit.repository.github.api import GitHubClient
from remit.repository.github.auth import SignedInRepository, sign_in_to_repository
from remit.repository.github.deliver import make_delivery_check

_CLOCK_SLACK = timedelta(hours=1)
"""How much further back a mark is looked for, as an action's time is this machine's if GitHub was down."""


def deliver_action(home: Home, access: GitHubAccess, delivery: Delivery, is_called_off: Callable[[], bool]) -> str:
    """Carry out a delivery's action unless that has been done, and return its link. Raises AttemptEnded."""
    action = GitHubAction.from_json(delivery.data["action"])
    needed = {"review": ["pull_requests"], "issue": ["issues"]}.get(action.kind, ["issues", "pull_requests"])
    with closing(GitHubClient(access.api, home.rate_limits, make_delivery_check(is_called_off), wait_budget=0)) as api:
        name, rights = delivery.channel.removeprefix(GITHUB_PREFIX), dict.fromkeys(needed, "write")
        repository = sign_in_to_repository(api, access, name, needs_write=False, rights=rights)
        # The link is built from numbers, so that a receipt can lead nowhere but to GitHub.
        return f"{repository.host}/{repository.name}/{_SENDERS[action.kind](repository, action, delivery.data['key'])}"


def _comment(repository: SignedInRepository, action: GitHubAction, key: str) -> str:
    path = f"/issues/{action.number}/comments"
    posted = _find_marked(repository.list_all(f"{path}?since={_look_back_to(action)}"), key)
    posted = posted or _send(repository, "POST", path, {"body": mark_as_own(action.body, key)})
    return f"issues/{action.number}#issuecomment-{_get_number(posted, 'id')}"


def _review(repository: SignedInRepository, action: GitHubAction, key: str) -> str:
    path = f"/pulls/{action.number}/reviews"
    comments = [_format_line_comment(comment, key) for comment in action.comments]
    fields: dict[str, Any] = {"event": "COMMENT", "body": mark_as_own(action.body, key), "comments": comments}
    fields |= {"commit_id": action.commit} if action.commit else {}
    posted = _find_marked(repository.list_all(path), key) or _send(repository, "POST", path, fields)
    return f"pull/{action.number}#pullrequestreview-{_get_number(posted, 'id')}"


def _format_line_comment(comment: LineComment, key: str) -> dict[str, Any]:
    fields = {"path": comment.path, "line": comment.line, "side": comment.side, "body": mark_as_own(comment.body, key)}
    return fields | ({"start_line": comment.start_line, "start_side": comment.side} if comment.start_line else {})


def _open_issue(repository: SignedInRepository, action: GitHubAction, key: str) -> str:
    fields = {"title": action.title, "body": mark_as_own(action.body, key), "labels": action.labels}
    posted = _find_marked(repository.list_all(f"/issues?state=all&since={_look_back_to(action)}"), key)
    return f"issues/{_get_number(posted or _send(repository, 'POST', '/issues', fields), 'number')}"


def _label(repository: SignedInRepository, action: GitHubAction, key: str) -> str:
    added = {event["label.name"].text.lower() for event in _list_events_since(repository, action, "labeled")}
    if labels := [label for label in action.labels if label.lower() not in added]:
        _send(repository, "POST", f"/issues/{action.number}/labels", {"labels": labels})
    return f"issues/{action.number}"


def _close(repository: SignedInRepository, action: GitHubAction, key: str) -> str:
    path = f"/issues/{action.number}"
    item = repository.call("GET", path).body
    if item["state"].text != "closed" and not _list_events_since(repository, action, "closed"):
        reason = {} if item["pull_request"].value else {"state_reason": action.reason}
        _send(repository, "PATCH", path, {"state": "closed", **reason})
    return f"issues/{action.number}"


_SENDERS = {"comment": _comment, "review": _review, "issue": _open_issue, "label": _label, "close": _close}


def _list_events_since(repository: SignedInRepository, action: GitHubAction, kind: str) -> list[LooseJson]:
    """List what has happened to the issue since the run asked, so that what a person has undone is not done again."""
    events = repository.list_all(f"/issues/{action.number}/events")
    return [event for event in events if event["event"].text == kind and event["created_at"].text >= action.asked_at]


def _look_back_to(action: GitHubAction) -> str:
    return f"{datetime.fromisoformat(action.asked_at) - _CLOCK_SLACK:%Y-%m-%dT%H:%M:%SZ}"


def _find_marked(records: Iterable[LooseJson], key: str) -> LooseJson | None:
    return next((record for record in records if find_own_mark(record["body"].text) == key), None)


def _send(repository: SignedInRepository, method: str, path: str, fields: dict[str, Any]) -> LooseJson:
    if (response := repository.call(method, path, fields)).status in (200, 201):
        return response.body
    whose = "the App" if repository.renew else "your token"
    lacks_right = "not accessible" in response.message
    advice = f" Give {whose} write access to Issues and Pull requests of {repository.name}." if lacks_right else ""
    raise RepositoryUnreachable(response.summary + advice)


def _get_number(record: LooseJson, key: str) -> int:
    if not (number := record[key].of_type(int)):
        raise RepositoryUnavailable(f"GitHub's answer had no `{key}`.")
    return number
