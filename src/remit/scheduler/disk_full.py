"""Holds runs back while the disk of Remit's home is full, and records the slots that are missed for that reason."""

import logging
import math
import time
from datetime import datetime

from remit.home import Home
from remit.model.advice import THIS_TASK, Command, next_step
from remit.model.outcome import Outcome, Reason, Status
from remit.model.rules.gate import gate_waiting_run
from remit.model.run import Run, Trigger
from remit.model.task import Task
from remit.runfiles.disk_space import DiskSpace, measure_disk
from remit.runfiles.reserve import fill_reserve
from remit.store import Transaction
from remit.transitions.finish_runs import apply_consequences
from remit.transitions.slots import BATCH

log = logging.getLogger(__name__)

_QUIET_SECONDS = 600
"""A disk that hovers at the limit is logged no more often than this."""
_LAPSED_AT_ONCE = 1_000


class DiskWatch:
    """Tells a worker whether its disk is too full for runs to start."""

    def __init__(self, home: Home, *, is_only_node: bool) -> None:
        self._home = home
        self._is_only_node = is_only_node
        self._warned_at = -math.inf
        self._owes_all_clear = False

    def shortage(self) -> DiskSpace | None:
        """Return the disk's free space if that is too little for runs to start, and otherwise None.

        This also logs when that changes, and keeps the store's reserve filled.
        """
        fill_reserve(space := measure_disk(self._home.root))
        if space.is_full and not self._owes_all_clear and time.monotonic() - self._warned_at > _QUIET_SECONDS:
            log.warning("%s", space.message)
            self._warned_at, self._owes_all_clear = time.monotonic(), True
        elif not space.is_full and self._owes_all_clear:
            log.info("%s Runs start again.", space.message)
            self._owes_all_clear = False
        return space if space.is_full else None

    def shortage_for_all(self) -> DiskSpace | None:
        """Return the `shortage` only if it stops every worker, which it does not where another node may have room."""
        return self.shortage() if self._is_only_node else None


def miss_superseded_runs(tx: Transaction, until: datetime, space: DiskSpace) -> list[Run]:
    """Record as missed each scheduled run that is still held when its task's next slot is due.

    So it is the latest slot that runs once there is room, and none is taken for an overlap.
    """
    tasks = {task.id: task for task in tx.tasks.list_due(until, BATCH) if task.definition.overlap != "queue"}
    live = (run for task_id in tx.runs.find_tasks_with_live_runs(tasks) for run in tx.runs.list_live_for_task(task_id))
    held = [
        run
        for run in live
        if _is_awaiting_start(run) and run.trigger is Trigger.SCHEDULE and not run.extras.count("allowed")
    ]
    return _finish_runs(tx, [run.as_finished(_missed_outcome(space, None), tx.now) for run in held], tasks)


def miss_expired_runs(tx: Transaction, space: DiskSpace) -> list[Run]:
    """Record as missed the held runs whose grace has ended, which would otherwise be put down to a lack of workers."""
    missed, tasks = [], {}
    for run, task, _ in tx.queue.list_timer_expired(tx.now, _LAPSED_AT_ONCE):
        usual = gate_waiting_run(run, task, tx.now).outcome if _is_awaiting_start(run) else None
        if usual and usual.status is Status.MISSED:
            missed.append(run.as_finished(_missed_outcome(space, usual.advice), tx.now))
            tasks[task.id] = task
    return _finish_runs(tx, missed, tasks)


def _is_awaiting_start(run: Run) -> bool:
    return run.status is Status.QUEUED and not run.attempts


def _missed_outcome(space: DiskSpace, advice: str | None) -> Outcome:
    advice = advice or next_step("To run the latest missed slot", Command("run", THIS_TASK, options="--missed"))
    return Outcome(Reason.NO_CAPACITY, f"The disk was full ({space.shortage}).", advice=("Make room. " + advice))


def _finish_runs(tx: Transaction, ended: list[Run], tasks: dict[str, Task]) -> list[Run]:
    tx.runs.save(ended)
    apply_consequences(tx, ended, tasks)
    return ended
