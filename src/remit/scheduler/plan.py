"""Fires due slots, and keeps each task's next slot true to the clock and to its grant."""

from datetime import datetime

from remit.model.actor import SCHEDULER
from remit.model.gate import through_gate
from remit.model.outcome import RUN_MOVES
from remit.model.records import Change, Notice, NoticeKind
from remit.model.run import Run
from remit.model.task import State, Task
from remit.schedule.due import due_runs, next_slot
from remit.scheduler.closing import follow_through
from remit.store import Transaction

BATCH = 64
"""Tasks in one transaction: enough to share the cost of a commit, few enough not to delay the first start."""


def fire_due(tx: Transaction, until: datetime) -> list[Run]:
    """Record a run for each due slot, and move its task on, together."""
    due: list[Run] = []
    tasks: dict[str, Task] = {}
    for task in tx.tasks.due(until, BATCH):
        try:
            runs, planned = due_runs(task, tx.now), task.planned(next_slot(task.definition, tx.now), tx.now)
        except Exception as error:
            _set_aside(tx, task, error)
        else:
            due += runs
            tasks[task.id] = planned
    busy = tx.runs.tasks_with(RUN_MOVES, tasks)
    fired = [
        through_gate(run, tasks[run.task_id], busy=run.task_id in busy, now=tx.now)
        for run in tx.runs.for_unused_slots(due)
    ]
    tx.runs.add(fired)
    tx.tasks.save(list(tasks.values()))
    spent = [task for task in tasks.values() if task.state is State.COMPLETED]
    tx.audit.add([Change.of(task, SCHEDULER, task.state, tx.now) for task in spent])
    follow_through(tx, fired, tasks)
    return fired


def follow_clock_back(tx: Transaction) -> bool:
    """Plan again what was planned in what is now the future, lest it wait for that time. True if more may be left."""
    ahead = tx.tasks.planned_later_than(tx.now, BATCH)
    for task in ahead:
        used = tx.runs.slots_used_after(task.id, tx.now)
        try:
            slot = next_slot(task.definition, tx.now)
            while slot is not None and slot in used:
                slot = next_slot(task.definition, slot)
        except Exception as error:
            _set_aside(tx, task, error)
        else:
            tx.tasks.save([task.planned(slot, tx.now)])
    return len(ahead) == BATCH


def stop_lapsed(tx: Transaction) -> bool:
    """Stop the tasks whose grant has expired. True if more may be left."""
    lapsed = tx.tasks.lapsed(tx.now, BATCH)
    for task in lapsed:
        mend = f"remit approve {task.name} && remit resume {task.name}"
        _stop(tx, task.as_of(tx.now), f"Its grant has expired. To go on: {mend}")
    return len(lapsed) == BATCH


def _set_aside(tx: Transaction, task: Task, error: Exception) -> None:
    """One task that cannot be planned must not stop the others."""
    _stop(tx, task.needing_attention("schedule"), f"Its next slot cannot be worked out: {error} Apply it again.")


def _stop(tx: Transaction, task: Task, why: str) -> None:
    tx.tasks.save([task])
    tx.inbox.add([Notice.of(task, NoticeKind.ATTENTION, f"{task.name} has stopped and needs attention. {why}", tx.now)])
    tx.audit.add([Change.of(task, SCHEDULER, task.state, tx.now, reason=task.state_reason)])
