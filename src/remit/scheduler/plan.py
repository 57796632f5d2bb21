"""Fires due slots, and keeps each task's next slot true to the clock and to its grant."""

from datetime import datetime

from remit.closing import follow_through, runs_due, set_aside, with_expiry_applied
from remit.model.actor import SCHEDULER
from remit.model.errors import BadInput
from remit.model.gate import UNATTENDED, through_gate
from remit.model.outcome import RUN_MOVES, Outcome, Reason, Status
from remit.model.records import Change
from remit.model.run import Run, Trigger
from remit.model.task import State, Task
from remit.schedule.due import next_slot
from remit.store import Transaction

BATCH = 64
"""Tasks in one transaction: enough to share the cost of a commit, few enough not to delay the first start."""


def fire_due(tx: Transaction, until: datetime) -> tuple[list[Run], list[Run]]:
    """Record a run for each due slot, and move its task on, together. Gives those runs, and any that they displaced."""
    due: list[Run] = []
    displaced: list[Run] = []
    tasks: dict[str, Task] = {}
    for task in tx.tasks.due(until, BATCH):
        try:
            runs, planned = runs_due(tx, task), task.planned(next_slot(task.definition, tx.now), tx.now)
        except BadInput as error:
            _set_aside(tx, task, error)
        else:
            due += runs
            displaced += _left_waiting(tx, task)
            tasks[task.id] = planned
    tx.runs.save(displaced)
    busy = tx.runs.tasks_with(RUN_MOVES, tasks)
    fired = [
        through_gate(run, tasks[run.task_id], busy=run.task_id in busy, now=tx.now)
        for run in tx.runs.for_unused_slots(due)
    ]
    tx.runs.add(fired)
    tx.tasks.save(list(tasks.values()))
    spent = [task for task in tasks.values() if task.state is State.COMPLETED]
    tx.audit.add([Change.of(task, SCHEDULER, task.state, tx.now) for task in spent])
    follow_through(tx, [*displaced, *fired], tasks)
    return fired, displaced


def follow_clock_back(tx: Transaction) -> bool:
    """Plan again what was planned in what is now the future, lest it wait for that time. True if more may be left."""
    ahead = tx.tasks.planned_later_than(tx.now, BATCH)
    for task in ahead:
        used = tx.runs.slots_used_after(task.id, tx.now)
        try:
            slot = next_slot(task.definition, tx.now)
            while slot is not None and slot in used:
                slot = next_slot(task.definition, slot)
        except BadInput as error:
            _set_aside(tx, task, error)
        else:
            tx.tasks.save([task.planned(slot, tx.now)])
    return len(ahead) == BATCH


def stop_lapsed(tx: Transaction) -> bool:
    """Stop the tasks whose grant has expired. True if more may be left."""
    lapsed = tx.tasks.lapsed(tx.now, BATCH)
    for task in lapsed:
        with_expiry_applied(tx, task)
    return len(lapsed) == BATCH


def _left_waiting(tx: Transaction, task: Task) -> list[Run]:
    """After downtime it is the latest slot that runs, and not one that the last scheduler had queued."""
    if task.next_run_at is None or tx.now - task.next_run_at <= UNATTENDED:
        return []
    queued = [run for run in tx.runs.live_of(task.id) if run.status is Status.QUEUED]
    return [run.finished(Outcome(Reason.SCHEDULER_DOWN), tx.now) for run in queued if run.trigger is Trigger.SCHEDULE]


def _set_aside(tx: Transaction, task: Task, error: BadInput) -> None:
    """One task that cannot be planned must not stop the others."""
    why = f"Its next slot cannot be worked out: {error.message} Apply it again."
    set_aside(tx, task, task.needing_attention("schedule"), why)
