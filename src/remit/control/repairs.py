"""The rights that would mend a refusal, or repeat what a person did to the last grant."""

from collections.abc import Collection

from remit.control.session import Session, needs
from remit.model.actor import Scope
from remit.model.grant import Right, rights_in
from remit.model.refusals import lacked
from remit.model.run import Run
from remit.model.task import State, Task


def rights_lacked(task: Task, run: Run) -> list[Right]:
    """None once the task has another grant, since a person has then looked at it."""
    is_current = task.grant and task.grant.id == run.grant_id and task.state is not State.DELETED
    return lacked(run.outcome) if is_current and run.outcome else []


@needs(Scope.READ)
def repairable(session: Session, run_ids: Collection[str]) -> set[str]:
    with session.store.read() as tx:
        runs = [run for run in tx.runs.by_ids(run_ids).values() if run.owner == session.actor.owner]
        tasks = tx.tasks.by_ids({run.task_id for run in runs})
    return {run.id for run in runs if rights_lacked(tasks[run.task_id], run)}


@needs(Scope.READ)
def as_last_granted(session: Session, task: Task) -> list[Right] | None:
    """What a draft requests, widened and narrowed as its last grant was. None if that changes nothing."""
    with session.store.read() as tx:
        if task.grant or not (last := tx.grants.latest(task.id)):
            return None
        asked = rights_in(tx.tasks.revision(task.id, last.revision).definition.permissions)
    granted, now = rights_in(last.authority.permissions), rights_in(task.definition.permissions)
    kept = [each for each in now if each in granted or each not in asked]
    wanted = [*kept, *(each for each in granted if each not in (*asked, *now))]
    return None if wanted == now else wanted
