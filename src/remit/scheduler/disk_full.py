"""What the gate cannot see: that the disk is full, and that a slot has had a run which is no longer on record."""

import logging
import math
import time
from collections.abc import Sequence
from datetime import datetime

from remit.home import Home
from remit.model.gate import while_waiting
from remit.model.outcome import Outcome, Reason, Status
from remit.model.run import Run, Trigger
from remit.model.task import Task
from remit.runfiles.disk_space import DiskSpace, room_in
from remit.runfiles.reserve import fill_reserve
from remit.store import Transaction
from remit.transitions.finish_runs import apply_consequences
from remit.transitions.slots import BATCH

log = logging.getLogger(__name__)

_QUIET_SECONDS = 600
"""A disk that hovers at the limit is spoken of no more often than this."""
_LAPSED_AT_ONCE = 1_000
_SPENT = Outcome(
    Reason.SUPERSEDED,
    "The clock has been set back to a time whose runs are no longer on record, so this slot may have run already.",
    advice="Check the clock. To run it all the same: remit run {task}",
)


class DiskWatch:
    def __init__(self, home: Home, *, is_the_only_one: bool) -> None:
        self._home = home
        self._is_the_only_one = is_the_only_one
        self._told_at = -math.inf
        self._owes_all_clear = False

    def shortage(self) -> DiskSpace | None:
        """None while runs may start. The log is told when that changes, and the store's reserve is kept filled."""
        fill_reserve(room := room_in(self._home.root))
        if room.holds_starts and not self._owes_all_clear and time.monotonic() - self._told_at > _QUIET_SECONDS:
            log.warning("%s", room.message)
            self._told_at, self._owes_all_clear = time.monotonic(), True
        elif not room.holds_starts and self._owes_all_clear:
            log.info("%s Runs start again.", room.message)
            self._owes_all_clear = False
        return room if room.holds_starts else None

    def shortage_for_all(self) -> DiskSpace | None:
        """None too where another node may have room."""
        return self.shortage() if self._is_the_only_one else None


def give_way(tx: Transaction, until: datetime, room: DiskSpace) -> list[Run]:
    """A held slot is missed once the next is due. So it is the latest that runs, and none is taken for an overlap."""
    tasks = {task.id: task for task in tx.tasks.due(until, BATCH) if task.definition.overlap != "queue"}
    live = (run for task_id in tx.runs.tasks_with_live_runs(tasks) for run in tx.runs.live_of(task_id))
    held = [run for run in live if _is_held(run) and run.trigger is Trigger.SCHEDULE and not run.story.count("allowed")]
    return _record(tx, [run.finished(_no_room(room, None), tx.now) for run in held], tasks)


def lapse(tx: Transaction, room: DiskSpace) -> list[Run]:
    """The held runs whose grace has ended, which would otherwise be put down to a lack of workers."""
    missed, tasks = [], {}
    for run, task, _ in tx.queue.overtaken_by_time(tx.now, _LAPSED_AT_ONCE):
        usual = while_waiting(run, task, tx.now).outcome if _is_held(run) else None
        if usual and usual.status is Status.MISSED:
            missed.append(run.finished(_no_room(room, usual.advice), tx.now))
            tasks[task.id] = task
    return _record(tx, missed, tasks)


def pass_over_spent(tx: Transaction, fired: Sequence[Run]) -> list[Run]:
    """The runs just fired, of which those for a spent slot are now skipped."""
    spent = tx.spent_slots.of({run.task_id for run in fired if not run.outcome})
    skipped = {
        run.id: run.finished(_SPENT, tx.now)
        for run in fired
        if not run.outcome and any(first <= run.due_at <= last for first, last in spent.get(run.task_id, ()))
    }
    if skipped:
        _record(tx, list(skipped.values()), tx.tasks.by_ids({run.task_id for run in skipped.values()}))
    return [skipped.get(run.id, run) for run in fired]


def _is_held(run: Run) -> bool:
    return run.status is Status.QUEUED and not run.attempts


def _no_room(room: DiskSpace, advice: str | None) -> Outcome:
    advice = advice or "To run the latest missed slot: remit run {task} --missed"
    return Outcome(Reason.NO_CAPACITY, f"The disk was full ({room.shortage}).", advice=f"Make room. {advice}")


def _record(tx: Transaction, ended: list[Run], tasks: dict[str, Task]) -> list[Run]:
    tx.runs.save(ended)
    apply_consequences(tx, ended, tasks)
    return ended
