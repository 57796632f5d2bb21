"""What a run by hand stays for: its turn, its retries and its children."""

from collections.abc import Collection
from datetime import timedelta

from remit import worker_wakeup
from remit.model.fast_dataclass import fast_replace
from remit.model.outcome import Status
from remit.model.run import Run
from remit.store import Transaction

PATIENCE = timedelta(minutes=10)
"""What is further off than this is left to a scheduler."""


def take_on(tx: Transaction, worker: str, held_tasks: Collection[str]) -> bool:
    """Deal with the tasks whose runs this worker could not start. Whether it has gained runs to start."""
    near: list[Run] = []
    for task_id in held_tasks:
        live = tx.runs.live_of(task_id)
        if any(run.attempts and run.start_at and run.start_at > tx.now + PATIENCE for run in live):
            mine = [run for run in live if run.reserved_for == worker and not run.is_executing]
            tx.runs.save([fast_replace(run, reserved_for=None) for run in mine])
        else:
            near += [run for run in live if run.status in (Status.QUEUED, Status.RETRYING) and not run.reserved_for]
    # With no server, nobody else would start the older runs that ours is queued behind.
    if not near or worker_wakeup.has_server(tx.home, tx.workers.all()):
        return False
    tx.runs.save([fast_replace(run, reserved_for=worker) for run in near])
    return True


def are_left(tx: Transaction, worker: str) -> bool:
    return any((each.run.start_at or tx.now) <= tx.now + PATIENCE for each in tx.queue.reserved(worker))
