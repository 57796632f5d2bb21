"""Decides whether a run is pinned to the `remit run` process that led to it, or goes to whichever worker is free."""

from remit import worker_wakeup
from remit.model.advice import Command, linked_step
from remit.model.errors import Refused
from remit.model.task import Task
from remit.model.worker import Worker
from remit.store import Transaction


def choose_worker_for_manual_run(tx: Transaction, task: Task, worker_id: str) -> str | None:
    """Return the id of the worker to pin a manual run to, or None to leave it to any worker.

    Where machines share the work, it runs where a scheduled run would, and not on whatever machine asked. Raises
    Refused if no worker can take it.
    """
    workers, label = tx.workers.list_all(), task.definition.runs_on
    has_other_workers = bool(worker_wakeup.find_workers_for_label(tx.home, workers, label))
    if not _is_fit(workers, worker_id, task):
        if not has_other_workers:
            start = linked_step("Start one", Command("worker", options=f"--label {label}" if label else ""))
            raise Refused(f"No worker can take {task.name}. " + start, code="no-worker")
        return None
    return None if tx.is_shared and has_other_workers and worker_wakeup.has_server(tx.home, workers) else worker_id


def choose_worker_for_child(tx: Transaction, task: Task, parents_worker: str | None) -> str | None:
    """Return the id of the worker to pin a child's run to: its parent's, if that is fit and no server is running."""
    if not parents_worker or worker_wakeup.has_server(tx.home, workers := tx.workers.list_all()):
        return None
    return parents_worker if _is_fit(workers, parents_worker, task) else None


def _is_fit(workers: list[Worker], worker_id: str, task: Task) -> bool:
    return any(worker.id == worker_id and worker.is_fit_for(task.definition.runs_on) for worker in workers)
