"""Takes a payload from a webhook or a poll, looks up what it leaves out, and makes the event that may fire a run."""

import json
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from itertools import islice
from urllib.parse import quote

from remit.github_events.lists import LONGEST_CATCH_UP
from remit.model.events import IncomingEvent, make_github_event
from remit.model.github.comments import read_comment
from remit.model.github.filters import COMMENT_EVENTS, PULL_COMMENTED, REPLY, REVIEWED, GitHubEvent
from remit.model.github.markdown import find_own_mark
from remit.model.github.own_actions import CLOCK_SLACK, is_own_action, may_be_own_action
from remit.model.github.payloads import parse_payload, read_event
from remit.model.loose_json import Json, LooseJson
from remit.model.repository import GITHUB_PREFIX
from remit.model.task import Task
from remit.repository.errors import RepositoryUnreachable
from remit.repository.github.auth import SignedInRepository
from remit.store import Store, Transaction
from remit.transitions.pull_requests import find_pull_request_run

_IS_OWN = "It comes from one of Remit's own actions."
MOST_LINE_COMMENTS = 100


class _Ignored(Exception):
    """The event starts nothing, for the reason that is the argument."""


def screen_event(
    store: Store, task: Task, kind: str, body: bytes, delivery_id: str, sign_in: Callable[[], SignedInRepository]
) -> IncomingEvent | str:
    """Return the event, for the task's filters to decide on, or else say why it starts nothing.

    `sign_in` is called only for a comment or a review. Raises BadInput, and AttemptEnded if GitHub cannot be asked.
    """
    payload = parse_payload(body)
    if isinstance(event := read_event(kind, payload), str):
        return event
    with store.read() as tx:
        if event.has_own_mark or _is_in_outbox(tx, event):
            return _IS_OWN
        may_be_reply = _is_on_own_pull_request(tx, task, event)
    if event.event in COMMENT_EVENTS:
        try:
            event, whole = _screen_comment(task, kind, event, payload, sign_in, may_be_reply=may_be_reply)
        except _Ignored as why:
            return str(why)
        body, payload = body if whole is payload else json.dumps(whole.value).encode(), whole
    return make_github_event(body, delivery_id, event, payload)


def fetch_if_there(repository: SignedInRepository, path: str) -> Json | None:
    """Fetch one object of the repository, or return None if it has been deleted. Raises AttemptEnded."""
    response = repository.call("GET", path)
    if response.status not in (200, 404, 410):
        raise RepositoryUnreachable(f"{repository.name}{path.partition('?')[0]} could not be read. {response.summary}")
    return response.body.fields if response.status == 200 else None


def list_line_comments(repository: SignedInRepository, number: int, review: int) -> list[Json]:
    found = repository.list_all(f"/pulls/{number}/reviews/{review}/comments")
    return [comment.fields for comment in islice(found, MOST_LINE_COMMENTS)]


def _is_in_outbox(tx: Transaction, event: GitHubEvent) -> bool:
    if not may_be_own_action(event):
        return False
    since = min(event.happened_at or tx.now, tx.now) - CLOCK_SLACK
    # A push has no time of its own, but its commit tells it from any other.
    since -= LONGEST_CATCH_UP if event.pushed_branch else timedelta(0)
    sent = tx.outbox.list_recent_to(GITHUB_PREFIX + event.repository, since)
    return any(is_own_action(event, delivery, tx.now) for delivery in sent)


def _is_on_own_pull_request(tx: Transaction, task: Task, event: GitHubEvent) -> bool:
    assert task.definition.github
    if REPLY not in task.definition.github.events or event.event not in (PULL_COMMENTED, REVIEWED):
        return False
    return bool(event.number and find_pull_request_run(tx, task.id, event.number))


def _screen_comment(
    task: Task,
    kind: str,
    event: GitHubEvent,
    payload: LooseJson,
    sign_in: Callable[[], SignedInRepository],
    *,
    may_be_reply: bool,
) -> tuple[GitHubEvent, LooseJson]:
    """Return a comment or a review, with all that belongs to it, if its author may start the task. Raises _Ignored."""
    trigger = task.definition.github
    assert trigger
    if event.event not in trigger.events and not may_be_reply:
        raise _Ignored(trigger.explain_mismatch(event))
    # What needs no request comes first. A review's command may be in a comment on a line, which is not here yet.
    if why := trigger.explain_unwanted_sender(event) or (event.event != REVIEWED and trigger.explain_no_command(event)):
        raise _Ignored(why)
    if not task.definition.is_on_github:
        if not trigger.senders:
            raise _Ignored("The task names no `senders`, and has no `github:` repository in which to look them up.")
        return event, payload
    repository = sign_in()
    if event.repository.lower() != repository.name.lower() or not event.number:
        raise _Ignored("It is not about the task's repository.")
    if not trigger.senders:
        _require_write_access(repository, event.sender or "", payload)
    payload = _complete(repository, event, payload)
    if isinstance(whole := read_event(kind, payload), str) or whole.has_own_mark:
        raise _Ignored(_IS_OWN)
    is_reply = may_be_reply and payload["pull_request.state"].text == "open"
    if whole.event == PULL_COMMENTED and whole.review and (is_reply or REVIEWED in trigger.events):
        raise _Ignored("It is part of a review, which starts the task once for all of its comments.")
    is_only_approval = payload["review.state"].text.lower() == "approved" and not trigger.command
    if is_reply and read_comment(payload) and not is_only_approval:
        return replace(whole, event=REPLY), payload
    return whole, payload


def _require_write_access(repository: SignedInRepository, login: str, payload: LooseJson) -> None:
    """Ask GitHub, since a payload's `author_association` is the same for those who may only read."""
    response = repository.call("GET", f"/collaborators/{quote(login, safe='')}/permission")
    if response.body["permission"].text in ("admin", "write"):  # the role `maintain` reads as write, `triage` as read
        return
    if response.status in (200, 404):
        raise _Ignored("Its sender has no write access to the repository, and the task names no `senders`.")
    if "OWNER" not in (payload["comment.author_association"].text, payload["review.author_association"].text):
        raise _Ignored(f"Whether its sender has write access is not known, so name the `senders`. {response.summary}")


def _complete(repository: SignedInRepository, event: GitHubEvent, payload: LooseJson) -> LooseJson:
    """Add a comment's pull request, which GitHub gives only as an issue, and a review's comments on lines."""
    assert event.number
    added: Json = {}
    if event.event == PULL_COMMENTED and not payload["pull_request"].value:
        if not (pull := fetch_if_there(repository, f"/pulls/{event.number}")):
            raise _Ignored("Its pull request is gone.")
        added["pull_request"] = pull
    if event.review:
        if not (review := fetch_if_there(repository, f"/pulls/{event.number}/reviews/{event.review}")):
            raise _Ignored("Its review is gone.")
        if find_own_mark(LooseJson(review)["body"].text):
            raise _Ignored(_IS_OWN)
        if event.event == REVIEWED:
            comments = list_line_comments(repository, event.number, event.review)
            added["review"] = payload["review"].fields | {"comments": comments}
    return LooseJson(payload.fields | added) if added else payload
