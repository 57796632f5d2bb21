"""Explains why a run that is ready has not started, and finds the runs that have waited too long."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from remit import worker_wakeup
from remit.model.advice import Advice, Command, linked_step, next_step
from remit.model.outcome import Status
from remit.model.rules.gate import waits_its_turn
from remit.model.run import Run
from remit.model.task import Task
from remit.model.worker import Worker
from remit.store import Transaction

if TYPE_CHECKING:
    from remit.store.collections.queue import QueuedRun

LATE_AFTER = timedelta(minutes=1)
NO_FREE_PLACE = "It waits for a place, as other runs hold all those that it may take. " + next_step(
    "To see them", Command("runs")
)
MORE_PLACES = "Spread the tasks' times or, if `workers` is set in config.toml, raise it or remove it."
DRAINING = "The scheduler is draining: it finishes the runs in hand, and starts no more."
_PAGE = 64


def explain_draining(workers: Sequence[Worker]) -> tuple[str, str]:
    """Return the problem and the fix, for when the only servers are draining."""
    if any(worker.is_outdated for worker in workers):
        cause = "Remit's files have changed, and no new server has started yet."
        return f"{DRAINING} {cause}", next_step("To see why", Command("service restart"))
    return DRAINING, next_step("To go on with the schedule, start another", Command("serve"))


def diagnose_lack_of_worker(tx: Transaction, workers: Sequence[Worker], label: str | None) -> tuple[str, str] | None:
    """Return why no worker would start a run with this `runs_on` label, and the fix, or None if one would."""
    if worker_wakeup.find_workers_for_label(tx.home, workers, label):
        return None
    if label:
        return f"No live worker has the label {label}.", linked_step(
            "Start one that has", Command("worker", options=f"--label {label}")
        )
    if not tx.is_shared and worker_wakeup.is_draining(tx.home, workers):
        return explain_draining(workers)
    return "No live worker is taking runs.", linked_step("Start one", Command("worker" if tx.is_shared else "serve"))


def explain_lack_of_worker(tx: Transaction, workers: Sequence[Worker], label: str | None) -> str | None:
    """Return what `diagnose_lack_of_worker` finds, as one message."""
    diagnosis = diagnose_lack_of_worker(tx, workers, label)
    return Advice(" ").join(diagnosis) if diagnosis else None


def get_ready_time(run: Run) -> datetime:
    """Return when a queued run began to wait for a worker: at its firing, after its delay, or on being allowed."""
    return max(filter(None, (run.created_at, run.start_at, run.timed_at)))


def lacks_only_a_place(tx: Transaction, run: Run, task: Task) -> bool:
    """Whether the run is ready, and is not waiting for its task's earlier runs or for its pool."""
    if run.status is not Status.QUEUED or (run.start_at or tx.now) > tx.now:
        return False
    definition = task.definition
    running, is_behind, has_trial = tx.queue.get_overlap(task.id, run.id, tx.now)
    if not waits_its_turn(run, definition, has_trial):
        return True
    if not run.attempts and (is_behind or running >= definition.concurrency):
        return False
    return not (definition.pool and tx.queue.count_executing_in_pool(definition.pool))


def find_late_runs(
    tx: Transaction, after_run: str | None = None, late: timedelta = LATE_AFTER
) -> tuple[list["QueuedRun"], str | None]:
    """Return a page of the runs that have lacked only a place for this long, oldest first, and the next `after_run`."""
    page = tx.queue.list_ready_since(tx.now - late, after_run, _PAGE)
    found = [queued for queued in page if lacks_only_a_place(tx, queued.run, queued.task)]
    return found, page[-1].run.id if len(page) == _PAGE else None
