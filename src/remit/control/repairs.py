"""From a refusal to the rights that would mend it."""

from collections.abc import Collection

from remit.control.session import Session, needs
from remit.model.actor import Scope
from remit.model.grant import Right
from remit.model.refusals import lacked
from remit.model.run import Run
from remit.model.task import State, Task


def rights_lacked(task: Task, run: Run) -> list[Right]:
    """None once the task has another grant, since a person has then looked at it."""
    is_current = task.grant and task.grant.id == run.grant_id and task.state is not State.DELETED
    wanted = lacked(run.outcome) if is_current and run.outcome else []
    return [(kind, "" if kind == "delete" else what) for kind, what in wanted]


@needs(Scope.READ)
def repairable(session: Session, run_ids: Collection[str]) -> set[str]:
    with session.store.read() as tx:
        runs = [run for run in tx.runs.by_ids(run_ids).values() if run.owner == session.actor.owner]
        tasks = tx.tasks.by_ids({run.task_id for run in runs})
    return {run.id for run in runs if rights_lacked(tasks[run.task_id], run)}
