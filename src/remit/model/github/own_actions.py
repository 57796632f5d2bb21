"""Tells whether an event that carries no text of Remit's, such as a label or a push, is the echo of a delivery.

Its sender does not tell, as Remit may act with a person's own token.
"""

from datetime import datetime, timedelta

from remit.model.delivery import Delivery
from remit.model.github.filters import CLOSED, GitHubEvent
from remit.model.loose_json import LooseJson
from remit.model.repository import RUN_BRANCH_PREFIX

CLOCK_SLACK = timedelta(minutes=2)


def may_be_own_action(event: GitHubEvent) -> bool:
    """Whether the event is of a kind that a delivery can cause."""
    is_own_branch = (event.pushed_branch or "").startswith(RUN_BRANCH_PREFIX)
    return is_own_branch or event.event == CLOSED or event.event.endswith(".labeled")


def is_own_action(event: GitHubEvent, delivery: Delivery, now: datetime) -> bool:
    """Whether this delivery to the event's repository caused the event."""
    data = LooseJson(delivery.data)
    if delivery.is_pull_request:
        branches = data["branch"].text, data["own_branch"].text
        return event.pushed_branch in branches and event.commit == data["commit"].text
    began, ended = delivery.created_at - CLOCK_SLACK, (delivery.delivered_at or now) + CLOCK_SLACK
    # The second is for a clock that is far from GitHub's.
    if not any(instant and began <= instant <= ended for instant in (event.happened_at, now)):
        return False
    kind, is_about_it = data["action.kind"].text, data["action.number"].value == event.number
    if event.event == CLOSED:
        return kind == "close" and is_about_it
    labels = {label.text.casefold() for label in data["action.labels"].items}
    is_new_issue = kind == "issue" and event.subject_mark == data["key"].text
    return (is_about_it or is_new_issue) and any(label.casefold() in labels for label in event.labels)
