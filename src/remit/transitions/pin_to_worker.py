"""Whether a run stays with the `remit run` that led to it, or goes to whichever worker is free."""

from remit import worker_wakeup
from remit.model.advice import Command, linked_step
from remit.model.errors import Refused
from remit.model.task import Task
from remit.model.worker import Worker
from remit.store import Transaction


def for_run_by_hand(tx: Transaction, task: Task, worker_id: str) -> str | None:
    """Where machines share the work, it runs where a scheduled run would, and not on whatever machine asked."""
    workers, label = tx.workers.list_all(), task.definition.runs_on
    has_takers = bool(worker_wakeup.find_workers_for_label(tx.home, workers, label))
    if not _is_fit(workers, worker_id, task):
        if not has_takers:
            start = linked_step("Start one", Command("worker", options=f"--label {label}" if label else ""))
            raise Refused(f"No worker can take {task.name}. " + start, code="no-worker")
        return None
    return None if tx.is_shared and has_takers and worker_wakeup.has_server(tx.home, workers) else worker_id


def for_child(tx: Transaction, task: Task, parents_worker: str | None) -> str | None:
    if not parents_worker or worker_wakeup.has_server(tx.home, workers := tx.workers.list_all()):
        return None
    return parents_worker if _is_fit(workers, parents_worker, task) else None


def _is_fit(workers: list[Worker], worker_id: str, task: Task) -> bool:
    return any(each.id == worker_id and each.is_fit_for(task.definition.runs_on) for each in workers)
