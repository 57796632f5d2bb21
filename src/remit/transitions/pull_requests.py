"""A pull request is a delivery: stored with its run's end, and sent from the outbox while its grant still holds."""

from remit.model import pull_requests
from remit.model.delivery import LIFETIME, PULL_REQUEST, Delivery
from remit.model.ids import new_id
from remit.model.outcome import CloneResult
from remit.model.run import Run
from remit.model.task import State
from remit.store import Transaction
from remit.transitions.notices import enqueue_delivery


def intend_pull_request(tx: Transaction, run: Run, work: CloneResult) -> None:
    """For a run that succeeded. A cancel that came too late to stop it still stops this."""
    if run.cancellation or not (work.branch and work.count and run.grant_id):
        return
    authority = tx.grants.get_by_ids([run.grant_id])[run.grant_id].authority
    if not authority.permissions.pull_request:
        return
    definition = tx.tasks.get_revision(run.task_id, run.revision).definition
    assert definition.repository
    if definition.is_agent and run.outcome and run.outcome.nothing_to_report:
        return  # what it left is only what it looked with
    words = pull_requests.title(run, work, definition), pull_requests.body(run)
    data = {"owner": run.owner, "grant": run.grant_id, "branch": work.branch, "commit": work.commit, "base": work.base}
    about = run.task_id, run.task, run.id, definition.repository.source, PULL_REQUEST
    pinned = {"github": list(authority.github)}
    enqueue_delivery(tx, Delivery(new_id(), *about, *words, data | pinned, tx.now, tx.now + LIFETIME))


def objection_to(tx: Transaction, delivery: Delivery) -> str | None:
    task = tx.tasks.get_by_ids([delivery.task_id]).get(delivery.task_id)
    if task is None or task.state is State.DELETED:
        return "Its task has been deleted."
    granted = tx.grants.get_by_ids([delivery.data["grant"]])[delivery.data["grant"]]
    latest = tx.grants.get_latest(delivery.task_id) or granted
    is_disabled = tx.owners.get_by_name(delivery.data["owner"]).disabled_at is not None
    return pull_requests.objection(granted, latest, is_disabled=is_disabled, has_expired=latest.has_expired(tx.now))
