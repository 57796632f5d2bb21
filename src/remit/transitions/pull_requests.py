"""Queues a successful run's pull request as a delivery, and checks before it is sent that its grant still holds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from remit.model.delivery import LIFETIME, PULL_REQUEST, Delivery, DeliveryStatus
from remit.model.ids import new_id
from remit.model.messages import pull_requests
from remit.model.outcome import CloneResult
from remit.model.pushes import Push, RunWork, select_pushes
from remit.model.repository import Repository
from remit.model.run import Run
from remit.store import Transaction
from remit.transitions.github_actions import enqueue_answer
from remit.transitions.github_deliveries import explain_lost_grant, explain_no_pull_requests
from remit.transitions.notices import enqueue_delivery
from remit.transitions.replies import list_replied_runs


def enqueue_pull_request(tx: Transaction, run: Run, work: CloneResult) -> None:
    """Queue a pull request for a successful run's work, or its answer to a comment, if its grant allows one.

    A cancel that came too late to stop the run still stops its pull request. A fork's code is never pushed.
    """
    has_work = work.branch and work.count
    if run.cancellation or run.extras.fork_commit or not ((has_work or run.extras.commenter) and run.grant_id):
        return
    authority = tx.grants.get_by_ids([run.grant_id])[run.grant_id].authority
    if not authority.permissions.pull_request:
        return
    definition = tx.tasks.get_revision(run.task_id, run.revision).definition
    assert definition.repository
    if definition.is_agent and run.outcome and run.outcome.nothing_to_report:
        return  # any files that it left were only for its own investigation
    pushes = tx.outbox.list_pushes(run.task_id, definition.repository.source)
    if not has_work or _is_proposed_already(tx, run, work, pushes):
        if run.extras.commenter and definition.is_agent:
            enqueue_answer(tx, run, pull_requests.write_answer(run, work, definition))
        return
    branch = work.adds_to or _find_branch_made_meanwhile(work, definition.repository, pushes) or work.branch
    data = {
        "owner": run.owner,
        "grant": run.grant_id,
        "branch": branch,
        "own_branch": work.branch,
        "commit": work.commit,
        "base": work.target,
        "began_at": work.base_commit if work.into else None,
        "subject": work.subject,
    }
    delivery = Delivery(
        id=new_id(),
        task_id=run.task_id,
        task=run.task,
        run_id=run.id,
        channel=definition.repository.source,
        event=PULL_REQUEST,
        title=pull_requests.write_title(run, work, definition),
        body=pull_requests.write_body(run, work, definition, is_addition=branch != work.branch),
        data=data | {"github": list(authority.github)},
        created_at=tx.now,
        expires_at=tx.now + LIFETIME,
    )
    enqueue_delivery(tx, delivery)


def _is_proposed_already(tx: Transaction, run: Run, work: CloneResult, pushes: Sequence[Push]) -> bool:
    """Whether the run added nothing to commits that it went on from, and which have a pull request."""
    earlier = {push.commit for push in pushes if push.status is not DeliveryStatus.DEAD and push.branch == work.adds_to}
    run_ids = [replied.id for replied in list_replied_runs(tx, run)] or [*filter(None, [run.parent])]
    return work.commit in earlier or any(
        delivery.is_pull_request
        and delivery.status is not DeliveryStatus.DEAD
        and delivery.data["commit"] == work.commit
        for delivery in tx.outbox.list_for_runs(run_ids)
    )


def _find_branch_made_meanwhile(work: CloneResult, repository: Repository, pushes: Sequence[Push]) -> str | None:
    """Return the branch of the pull request that an overlapping run has queued since this one began, if any."""
    newer = takewhile(lambda push: push.run_id != work.last_push, pushes)
    since = [push for push in newer if push.status is not DeliveryStatus.DEAD]
    shared = select_pushes(since, work.target, work.subject) if repository.when_open != "new" else []
    return shared[0].branch if shared else None


def list_pushes_with_work(tx: Transaction, task_id: str, source: str) -> tuple[Push, ...]:
    """Return a task's pushes, newest first, each with its run's work if it has yet to be sent."""
    pushes = tx.outbox.list_pushes(task_id, source)
    runs = tx.runs.get_by_ids([push.run_id for push in pushes if push.status is DeliveryStatus.PENDING])
    unsent = {run.id: RunWork(run.id, run.outcome.work) for run in runs.values() if run.outcome and run.outcome.work}
    return tuple(replace(push, unsent=unsent.get(push.run_id)) for push in pushes)


def find_pull_request_run(tx: Transaction, task_id: str, number: int) -> Run | None:
    """Return the task's latest run that opened or added to this pull request of its repository, if it is on record."""
    repository = tx.tasks.get_by_ids([task_id])[task_id].definition.repository
    pushes = tx.outbox.list_pushes(task_id, repository.source) if repository else []
    run_id = next((push.run_id for push in pushes if push.number == number), None)
    return tx.runs.get_by_ids([run_id]).get(run_id) if run_id else None


def explain_why_not_to_open(tx: Transaction, delivery: Delivery) -> str | None:
    """Say why a queued pull request may no longer be opened, or return None if it may."""
    return explain_lost_grant(tx, delivery, explain_no_pull_requests)
