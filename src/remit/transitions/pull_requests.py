"""Queues a successful run's pull request as a delivery, and checks before it is sent that its grant still holds."""

from remit.model.delivery import LIFETIME, PULL_REQUEST, Delivery, DeliveryStatus
from remit.model.ids import new_id
from remit.model.messages import pull_requests
from remit.model.outcome import CloneResult
from remit.model.run import Run
from remit.model.task import State
from remit.store import Transaction
from remit.transitions.notices import enqueue_delivery
from remit.transitions.replies import list_replied_runs


def enqueue_pull_request(tx: Transaction, run: Run, work: CloneResult) -> None:
    """Queue a pull request for a successful run's work, if its grant allows one.

    A cancel that came too late to stop the run still stops its pull request.
    """
    if run.cancellation or not (work.branch and work.count and run.grant_id):
        return
    authority = tx.grants.get_by_ids([run.grant_id])[run.grant_id].authority
    if not authority.permissions.pull_request:
        return
    definition = tx.tasks.get_revision(run.task_id, run.revision).definition
    assert definition.repository
    if definition.is_agent and run.outcome and run.outcome.nothing_to_report:
        return  # any files that it left were only for its own investigation
    if _is_proposed_already(tx, run, work):
        return
    data = {"owner": run.owner, "grant": run.grant_id, "branch": work.branch, "commit": work.commit, "base": work.base}
    delivery = Delivery(
        id=new_id(),
        task_id=run.task_id,
        task=run.task,
        run_id=run.id,
        channel=definition.repository.source,
        event=PULL_REQUEST,
        title=pull_requests.write_title(run, work, definition),
        body=pull_requests.write_body(run),
        data=data | {"github": list(authority.github)},
        created_at=tx.now,
        expires_at=tx.now + LIFETIME,
    )
    enqueue_delivery(tx, delivery)


def _is_proposed_already(tx: Transaction, run: Run, work: CloneResult) -> bool:
    """Whether the run is a reply that added nothing to the commits of an earlier pull request."""
    return any(
        delivery.is_pull_request
        and delivery.status is not DeliveryStatus.DEAD
        and delivery.data["commit"] == work.commit
        for delivery in tx.outbox.list_for_runs([earlier.id for earlier in list_replied_runs(tx, run)])
    )


def explain_why_not_to_open(tx: Transaction, delivery: Delivery) -> str | None:
    """Say why a queued pull request may no longer be opened, or return None if it may."""
    task = tx.tasks.get_by_ids([delivery.task_id]).get(delivery.task_id)
    if task is None or task.state is State.DELETED:
        return "Its task has been deleted."
    granted = tx.grants.get_by_ids([delivery.data["grant"]])[delivery.data["grant"]]
    latest = tx.grants.get_latest(delivery.task_id) or granted
    is_disabled = tx.owners.get_by_name(delivery.data["owner"]).disabled_at is not None
    return pull_requests.explain_why_unpublishable(
        granted, latest, is_disabled=is_disabled, has_expired=latest.has_expired(tx.now)
    )
