"""Checks, just before a delivery goes to GitHub, that the grant behind it still holds."""

from collections.abc import Callable

from remit.model.access.permissions import Permissions
from remit.model.delivery import Delivery
from remit.model.task import State
from remit.store import Transaction


def explain_lost_grant(
    tx: Transaction, delivery: Delivery, explain_lost_right: Callable[[Permissions], str | None]
) -> str | None:
    """Say why a delivery may no longer be sent, or return None if it may.

    `explain_lost_right` is given the permissions of the task's newest grant, which may be narrower than the run's.
    """
    task = tx.tasks.get_by_ids([delivery.task_id]).get(delivery.task_id)
    if task is None or task.state is State.DELETED:
        return "Its task has been deleted."
    granted = tx.grants.get_by_ids([delivery.data["grant"]])[delivery.data["grant"]]
    newest = tx.grants.get_latest(delivery.task_id) or granted
    if granted.revoked_at or newest.revoked_at:
        return "Its grant has been revoked."
    if objection := explain_lost_right(newest.authority.permissions):
        return objection
    if newest.has_expired(tx.now):
        return "The task's grant has expired."
    return "Its owner has been disabled." if tx.owners.get_by_name(delivery.data["owner"]).disabled_at else None


def explain_no_pull_requests(newest: Permissions) -> str | None:
    return None if newest.pull_request else "The task's grant no longer allows pull requests."
