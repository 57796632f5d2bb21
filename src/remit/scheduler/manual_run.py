"""Decides which runs a `remit run` process stays for: its own, their retries and children, and any ahead."""

from collections.abc import Collection
from datetime import timedelta

from remit import worker_wakeup
from remit.model.fast_dataclass import fast_replace
from remit.model.outcome import Status
from remit.model.run import Run
from remit.store import Transaction

_LONGEST_WAIT = timedelta(minutes=10)
"""A run that starts later than this is left to a scheduler."""


def reserve_waiting_runs(tx: Transaction, worker_id: str, held_tasks: Collection[str]) -> bool:
    """Deal with the tasks whose runs this worker could not start, and return whether it has gained runs to start.

    It lets go of a task whose retry is far off. If there is no server, it reserves the other tasks' waiting runs.
    """
    near: list[Run] = []
    for task_id in held_tasks:
        live = tx.runs.list_live_for_task(task_id)
        if any(run.attempts and run.start_at and run.start_at > tx.now + _LONGEST_WAIT for run in live):
            reserved = [run for run in live if run.reserved_for == worker_id and not run.is_executing]
            tx.runs.save([fast_replace(run, reserved_for=None) for run in reserved])
        else:
            near += [run for run in live if run.status in (Status.QUEUED, Status.RETRYING) and not run.reserved_for]
    # With no server, nobody else would start the older runs that ours is queued behind.
    if not near or worker_wakeup.has_server(tx.home, tx.workers.list_all()):
        return False
    tx.runs.save([fast_replace(run, reserved_for=worker_id) for run in near])
    return True


def has_runs_to_stay_for(tx: Transaction, worker_id: str) -> bool:
    """Whether any run that is reserved for this worker starts soon enough to stay for."""
    return any(
        (queued.run.start_at or tx.now) <= tx.now + _LONGEST_WAIT for queued in tx.queue.list_reserved_for(worker_id)
    )
