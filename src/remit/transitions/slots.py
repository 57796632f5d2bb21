"""Fires the slots that have come due: records a run for each, and moves its task on to the next slot."""

from datetime import datetime

from remit.model.access.actor import SCHEDULER
from remit.model.errors import BadInput
from remit.model.notices import AuditEntry
from remit.model.outcome import Outcome, Reason, Status
from remit.model.rules.gate import UNATTENDED_AFTER
from remit.model.run import Run, Trigger
from remit.model.task import State, Task
from remit.schedule.due import next_slot
from remit.store import Transaction
from remit.transitions.create_runs import gate_new_runs, make_due_runs, record_fired_runs
from remit.transitions.finish_runs import apply_consequences, stop_for_attention

BATCH = 64
"""The most tasks in one transaction: enough to share the cost of a commit, few enough not to delay the first start."""


def fire_due_slots(tx: Transaction, until: datetime) -> tuple[list[Run], list[Run]]:
    """Record a run for each due slot, and plan its task's next slot. Return those runs, and any that they displaced."""
    due: list[Run] = []
    displaced: list[Run] = []
    tasks: dict[str, Task] = {}
    for task in tx.tasks.list_due(until, BATCH):
        try:
            runs, planned = make_due_runs(tx, task), task.with_next_slot(next_slot(task.definition, tx.now), tx.now)
        except BadInput as error:
            stop_unplannable_task(tx, task, error)
        else:
            due += runs
            displaced += _miss_stale_queued_runs(tx, task)
            tasks[task.id] = planned
    tx.runs.save(displaced)
    fired = gate_new_runs(tx, tx.runs.filter_unused_slots(due), tasks)
    record_fired_runs(tx, fired, tasks)
    tx.tasks.save(list(tasks.values()))
    completed = [task for task in tasks.values() if task.state is State.COMPLETED]
    tx.audit.add([AuditEntry.for_task(task, SCHEDULER, task.state, tx.now) for task in completed])
    apply_consequences(tx, [*displaced, *fired], tasks)
    return fired, displaced


def _miss_stale_queued_runs(tx: Transaction, task: Task) -> list[Run]:
    """Finish, as missed, the scheduled runs that were still queued when the last scheduler stopped.

    After downtime it is the latest slot that runs.
    """
    if task.next_run_at is None or tx.now - task.next_run_at <= UNATTENDED_AFTER or task.definition.overlap == "queue":
        return []
    queued = [run for run in tx.runs.list_live_for_task(task.id) if run.status is Status.QUEUED and not run.attempts]
    return [
        run.as_finished(Outcome(Reason.SCHEDULER_DOWN), tx.now)
        for run in queued
        if run.trigger is Trigger.SCHEDULE and not run.extras.count("allowed")
    ]


def stop_unplannable_task(tx: Transaction, task: Task, error: BadInput) -> None:
    """Stop a task whose next slot cannot be worked out, so that it does not hold up the others."""
    explanation = "Its next slot cannot be worked out: " + error.message + " Apply it again."
    stop_for_attention(tx, task, task.as_needing_attention("schedule"), explanation)
