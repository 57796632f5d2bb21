"""Reads the grant and the revision of a run that has a grant of its own, as a trial does."""

from dataclasses import replace

from remit.model.run import Run
from remit.model.task import Task
from remit.store import Transaction


def view_task_for_run(tx: Transaction, task: Task, run: Run) -> Task:
    """Return the task as the gate and the claim must see it for this run. What is returned must never be saved.

    For a run with a grant of its own, the task holds that grant, or none if it has been withdrawn. For a trial it also
    has the revision that is being tried.
    """
    if not (run.trigger.has_own_grant and run.grant_id):
        return task
    grant, owner = tx.grants.get_by_ids([run.grant_id])[run.grant_id], tx.owners.get_by_name(run.owner)
    # Only an admin may have a task learned.
    is_withdrawn = grant.revoked_at or owner.disabled_at or not (run.is_trial or owner.is_admin)
    revision = tx.tasks.get_revision(task.id, run.revision) if run.is_trial else task.revision
    return replace(task, revision=revision, grant=None if is_withdrawn else grant, learns_next=False)
