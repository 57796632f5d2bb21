"""Fires due slots."""

from datetime import datetime

from remit.model.access.actor import SCHEDULER
from remit.model.errors import BadInput
from remit.model.gate import UNATTENDED
from remit.model.notices import Change
from remit.model.outcome import Outcome, Reason, Status
from remit.model.run import Run, Trigger
from remit.model.task import State, Task
from remit.schedule.due import next_slot
from remit.store import Transaction
from remit.transitions.create_runs import gated, record_fired, runs_due
from remit.transitions.finish_runs import apply_consequences, set_aside

BATCH = 64
"""Tasks in one transaction: enough to share the cost of a commit, few enough not to delay the first start."""


def fire_due(tx: Transaction, until: datetime) -> tuple[list[Run], list[Run]]:
    """Record a run for each due slot, and move its task on, together. Gives those runs, and any that they displaced."""
    due: list[Run] = []
    displaced: list[Run] = []
    tasks: dict[str, Task] = {}
    for task in tx.tasks.list_due(until, BATCH):
        try:
            runs, planned = runs_due(tx, task), task.planned(next_slot(task.definition, tx.now), tx.now)
        except BadInput as error:
            set_aside_unplannable(tx, task, error)
        else:
            due += runs
            displaced += _left_waiting(tx, task)
            tasks[task.id] = planned
    tx.runs.save(displaced)
    fired = gated(tx, tx.runs.filter_unused_slots(due), tasks)
    record_fired(tx, fired, tasks)
    tx.tasks.save(list(tasks.values()))
    spent = [task for task in tasks.values() if task.state is State.COMPLETED]
    tx.audit.add([Change.of(task, SCHEDULER, task.state, tx.now) for task in spent])
    apply_consequences(tx, [*displaced, *fired], tasks)
    return fired, displaced


def _left_waiting(tx: Transaction, task: Task) -> list[Run]:
    """After downtime it is the latest slot that runs, and not one that the last scheduler had queued."""
    if task.next_run_at is None or tx.now - task.next_run_at <= UNATTENDED or task.definition.overlap == "queue":
        return []
    queued = [run for run in tx.runs.list_live_for_task(task.id) if run.status is Status.QUEUED and not run.attempts]
    return [
        run.finished(Outcome(Reason.SCHEDULER_DOWN), tx.now)
        for run in queued
        if run.trigger is Trigger.SCHEDULE and not run.story.count("allowed")
    ]


def set_aside_unplannable(tx: Transaction, task: Task, error: BadInput) -> None:
    """One task that cannot be planned must not stop the others."""
    why = f"Its next slot cannot be worked out: {error.message} Apply it again."
    set_aside(tx, task, task.needing_attention("schedule"), why)
