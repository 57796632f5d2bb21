"""Finds what a person can do about a run's refusals: grant the missing rights, or ignore the refused targets."""

from collections.abc import Collection
from dataclasses import dataclass

from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.access.permissions import Right
from remit.model.refusals import list_missing_rights, list_targets_to_ignore
from remit.model.run import Run
from remit.model.task import State, Task


@dataclass(frozen=True)
class Remedies:
    """Which remedies a page offers for a run's refusals."""

    can_repair: bool
    """There are rights that the run lacked, and that could be granted."""
    can_ignore: bool
    """The run was denied only for its refusals, whose targets could be ignored."""


def find_missing_rights(task: Task, run: Run) -> list[Right]:
    """Return the rights that the run lacked, if the task still has the grant that it ran under."""
    return list_missing_rights(run.outcome) if _is_under_present_grant(task, run) and run.outcome else []


def find_targets_to_ignore(task: Task, run: Run) -> list[str]:
    """Return the refused targets that could be ignored, if the task still has the grant that it ran under."""
    return list_targets_to_ignore(run.outcome) if _is_under_present_grant(task, run) and run.outcome else []


def find_remedies(task: Task, run: Run) -> Remedies:
    return Remedies(bool(find_missing_rights(task, run)), bool(find_targets_to_ignore(task, run)))


@needs(Scope.READ)
def find_remedies_by_run(session: Session, run_ids: Collection[str]) -> dict[str, Remedies]:
    """Return the remedies for each of these runs that is the actor's own, by run id."""
    with session.store.read() as tx:
        runs = [run for run in tx.runs.get_by_ids(run_ids).values() if run.owner == session.actor.owner]
        tasks = tx.tasks.get_by_ids({run.task_id for run in runs})
    return {run.id: find_remedies(tasks[run.task_id], run) for run in runs}


def _is_under_present_grant(task: Task, run: Run) -> bool:
    """Whether the task still has the grant that the run had.

    Once it has another, a person has looked at it, and nothing more is offered for the run.
    """
    return bool(task.grant and task.grant.id == run.grant_id and task.state is not State.DELETED)
