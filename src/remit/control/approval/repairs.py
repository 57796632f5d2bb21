"""What would mend or accept a refusal."""

from collections.abc import Collection
from dataclasses import dataclass

from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.access.permissions import Right
from remit.model.refusals import lacked, to_ignore
from remit.model.run import Run
from remit.model.task import State, Task


@dataclass(frozen=True)
class Remedies:
    """What a person can do about a run's refusals."""

    can_repair: bool
    can_ignore: bool


def rights_lacked(task: Task, run: Run) -> list[Right]:
    return lacked(run.outcome) if _is_under_present_grant(task, run) and run.outcome else []


def targets_to_ignore(task: Task, run: Run) -> list[str]:
    return to_ignore(run.outcome) if _is_under_present_grant(task, run) and run.outcome else []


def remedies_for(task: Task, run: Run) -> Remedies:
    return Remedies(bool(rights_lacked(task, run)), bool(targets_to_ignore(task, run)))


def _is_under_present_grant(task: Task, run: Run) -> bool:
    """Once the task has another grant, a person has looked at it, and nothing more is offered for the run."""
    return bool(task.grant and task.grant.id == run.grant_id and task.state is not State.DELETED)


@needs(Scope.READ)
def remedies(session: Session, run_ids: Collection[str]) -> dict[str, Remedies]:
    with session.store.read() as tx:
        runs = [run for run in tx.runs.get_by_ids(run_ids).values() if run.owner == session.actor.owner]
        tasks = tx.tasks.get_by_ids({run.task_id for run in runs})
    return {run.id: remedies_for(tasks[run.task_id], run) for run in runs}
