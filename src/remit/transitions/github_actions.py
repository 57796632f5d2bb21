"""Queues a successful run's actions on GitHub, or has them wait for a person, and checks each before it is sent."""

import hashlib
from dataclasses import replace
from functools import partial

from remit.model.access.github_rights import UNCONFIRMED, may_act
from remit.model.access.permissions import Permissions
from remit.model.delivery import GITHUB_ACTION, LIFETIME, Delivery, DeliveryStatus
from remit.model.github.actions import GitHubAction, explain_excess
from remit.model.ids import new_id
from remit.model.messages.github_actions import format_texts, write_confirmation_request
from remit.model.notices import CONFIRMATION, Notice, NoticeKind
from remit.model.outcome import Status
from remit.model.repository import GITHUB_PREFIX
from remit.model.run import Run
from remit.model.task import Task
from remit.store import Transaction
from remit.transitions.github_deliveries import explain_lost_grant, explain_no_pull_requests
from remit.transitions.notices import enqueue_delivery


def has_actions_to_send(run: Run) -> bool:
    """Whether a finished run has earned its actions. A cancel too late to stop the run still stops these."""
    return bool(run.outcome and run.outcome.github_actions and run.status is Status.SUCCEEDED and not run.cancellation)


def needs_confirmation(tx: Transaction, run: Run) -> bool:
    """Whether the run's own grant, or its task's newest, has a person confirm its actions."""
    assert run.grant_id
    granted = tx.grants.get_by_ids([run.grant_id])[run.grant_id]
    newest = (tx.grants.get_latest(run.task_id) or granted).authority.permissions.github
    return UNCONFIRMED not in granted.authority.permissions.github or (may_act(newest) and UNCONFIRMED not in newest)


def make_confirmation_notice(tx: Transaction, run: Run, task: Task) -> Notice:
    notice = Notice.for_task(task, NoticeKind.APPROVAL, "", tx.now, run.id)
    repository = _get_source(tx, run).removeprefix(GITHUB_PREFIX)
    return replace(notice, subject=CONFIRMATION, message=write_confirmation_request(run, repository, notice.id))


def enqueue_actions(tx: Transaction, run: Run, *, is_confirmed: bool) -> None:
    """Put each of a run's actions in the outbox, in order."""
    assert run.outcome
    for position, action in enumerate(run.outcome.github_actions):
        _enqueue_action(tx, run, action, position, {"confirmed": is_confirmed})


def enqueue_answer(tx: Transaction, run: Run, body: str) -> None:
    """Queue a comment on the pull request whose comment began the run, unless the run has asked for its own there.

    Like the summary of new commits, it needs only the right to open pull requests.
    """
    assert run.outcome and run.extras.subject
    number, asked = int(run.extras.subject.rpartition("#")[2]), run.outcome.github_actions
    if not any(action.number == number and action.body for action in asked):
        answer = GitHubAction("comment", number, body=body, asked_at=f"{tx.now:%Y-%m-%dT%H:%M:%SZ}")
        _enqueue_action(tx, run, answer, len(asked), {"is_answer": True})


def _enqueue_action(tx: Transaction, run: Run, action: GitHubAction, position: int, flags: dict[str, bool]) -> None:
    assert run.grant_id
    authority = tx.grants.get_by_ids([run.grant_id])[run.grant_id].authority
    # The same if a restored backup has it confirmed again, and not to be guessed from an earlier action's.
    key = hashlib.sha256(f"{run.grant_id} {run.id} {position}".encode()).hexdigest()[:24]
    data = {"owner": run.owner, "grant": run.grant_id, "github": list(authority.github), **flags}
    delivery = Delivery(
        id=new_id(),
        task_id=run.task_id,
        task=run.task,
        run_id=run.id,
        channel=_get_source(tx, run),
        event=GITHUB_ACTION,
        title=action.headline,
        body=format_texts(action),
        data=data | {"action": action.to_json(), "position": position, "key": key},
        created_at=tx.now,
        expires_at=tx.now + LIFETIME,
    )
    enqueue_delivery(tx, delivery)


def explain_why_not_to_act(tx: Transaction, delivery: Delivery) -> str | None:
    """Say why a queued action may no longer be carried out, or return None if it may."""
    if delivery.is_answer:
        return explain_lost_grant(tx, delivery, explain_no_pull_requests)
    return explain_lost_grant(tx, delivery, partial(_explain_lost_right, tx, delivery))


def _explain_lost_right(tx: Transaction, delivery: Delivery, newest: Permissions) -> str | None:
    action = GitHubAction.from_json(delivery.data["action"])
    earlier = [
        (GitHubAction.from_json(other.data["action"]), other.status)
        for other in tx.outbox.list_for_runs([delivery.run_id or ""])
        if other.is_github_action and other.data["position"] < delivery.data["position"]
    ]
    if excess := explain_excess(action, [other for other, _ in earlier], newest.github):
        return excess
    if not (delivery.data["confirmed"] or UNCONFIRMED in newest.github):
        return "The task's grant no longer allows it to act on GitHub unconfirmed."
    unsent = (other for other, status in earlier if status is DeliveryStatus.DEAD and other.number == action.number)
    if action.kind == "close" and any(other.body for other in unsent):
        return f"#{action.number} is left open, as the text that explains its closing was not posted."
    return None


def _get_source(tx: Transaction, run: Run) -> str:
    repository = tx.tasks.get_revision(run.task_id, run.revision).definition.repository
    assert repository
    return repository.source
