"""Works out what has become of each action that a run asked for on GitHub."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from remit.model.access.actor import SCHEDULER
from remit.model.delivery import Delivery, DeliveryStatus
from remit.model.github.actions import GitHubAction
from remit.model.notices import Notice
from remit.model.outcome import Status
from remit.model.run import Run

ActionStatus = Literal["not-sent", "waiting", "rejected", "pending", "delivered", "dead"]

_OF_DELIVERY: dict[DeliveryStatus, ActionStatus] = {
    DeliveryStatus.PENDING: "pending",
    DeliveryStatus.DELIVERED: "delivered",
    DeliveryStatus.DEAD: "dead",
}


@dataclass(frozen=True)
class ActionReport:
    """One action with its status. `note` says why it has that status, where that is not plain."""

    action: GitHubAction
    status: ActionStatus
    note: str | None = None
    link: str | None = None


def report_actions(run: Run, deliveries: Sequence[Delivery], confirmation: Notice | None) -> list[ActionReport]:
    """Report on each of a run's actions. `confirmation` is the notice that asked a person about them, if one did."""
    queued = {each.data["position"]: each for each in deliveries if each.is_github_action and not each.is_answer}
    asked = [
        _report_delivery(delivery)
        if (delivery := queued.get(position))
        else ActionReport(action, *_explain_no_delivery(run, None if queued else confirmation))
        for position, action in enumerate(run.outcome.github_actions if run.outcome else ())
    ]
    return [*asked, *(_report_delivery(each) for each in deliveries if each.is_answer)]


def _report_delivery(delivery: Delivery) -> ActionReport:
    action = GitHubAction.from_json(delivery.data["action"])
    return ActionReport(action, _OF_DELIVERY[delivery.status], delivery.error, delivery.link)


def _explain_no_delivery(run: Run, confirmation: Notice | None) -> tuple[ActionStatus, str | None]:
    if run.trigger.has_own_grant:
        return "not-sent", f"{'A trial' if run.is_trial else 'A run to learn from'} sends nothing."
    if run.status is not Status.SUCCEEDED or run.cancellation:
        return "not-sent", "The run was cancelled." if run.cancellation else "The run did not succeed."
    if confirmation and not confirmation.dismissed_at:
        return "waiting", None
    if confirmation and confirmation.dismissed_by != SCHEDULER:
        return "rejected", f"{confirmation.dismissed_by} rejected it."
    return "not-sent", None
