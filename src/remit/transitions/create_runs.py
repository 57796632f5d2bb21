"""Makes the runs for due slots, passes new runs through the gate, and stores them."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from remit.model.outcome import Status
from remit.model.rules.gate import UNATTENDED_AFTER, GateLoad, gate_at_firing
from remit.model.run import Run
from remit.model.task import Task
from remit.schedule.due import due_runs
from remit.store import Transaction
from remit.transitions.notices import request_approval


def make_due_runs(tx: Transaction, task: Task) -> list[Run]:
    """Make a run for each of the task's slots that has come due. Nothing is stored yet."""
    # Only a clock that was set back, and then right, can put slots that are accounted for among those overdue.
    is_overdue = task.next_run_at is not None and tx.now - task.next_run_at > UNATTENDED_AFTER
    return due_runs(task, tx.now, tx.runs.get_latest_slot(task.id, tx.now) if is_overdue else None)


def gate_new_runs(tx: Transaction, runs: Sequence[Run], tasks: Mapping[str, Task]) -> list[Run]:
    """Return each new run as the gate leaves it: queued, waiting for approval or finished.

    No task may have more than one live run among them.
    """
    if not runs:
        return []
    halted = tx.halts.get_current() is not None
    busy_task_ids = tx.runs.find_tasks_with_live_runs({run.task_id for run in runs})
    gated_runs = []
    for run in runs:
        live = tx.runs.list_live_for_task(run.task_id) if run.task_id in busy_task_ids else []
        ahead = [other for other in live if _is_ahead(other, run, tx.now)]
        task = tasks[run.task_id]
        used = GateLoad() if live else _read_daily_use(tx, task)  # a live run may yet give back what it has reserved
        unstarted = [other for other in ahead if other.status is Status.QUEUED and not other.attempts]
        if any(other.is_trial for other in live):
            unstarted = []  # they wait for the trial, and not for a place
        run = gate_at_firing(
            run, task, tx.now, live=len(live), ahead=len(ahead), halted=halted, used=used, unstarted=unstarted
        )
        gated_runs.append(run)
    return gated_runs


def record_fired_runs(tx: Transaction, runs: Sequence[Run], tasks: Mapping[str, Task]) -> None:
    """Store new runs that have been through the gate, and ask for approval of those that need it."""
    tx.runs.add(runs)
    for run in runs:
        if run.status is Status.WAITING:
            request_approval(tx, run, tasks[run.task_id])


def _read_daily_use(tx: Transaction, task: Task) -> GateLoad:
    """Read how much of its own daily cap and budget a task has used.

    Only a task that asks a person needs it so early.
    """
    if not (task.definition.approval and task.definition.is_metered):
        return GateLoad()
    starts, spent = tx.starts.get_day_totals(task.id, tx.now)
    return GateLoad(starts=starts, spent=spent)


def _is_ahead(other: Run, run: Run, now: datetime) -> bool:
    """Whether another live run of the same task would run before this one, or beside it."""
    if other.is_trial:
        return False  # a run waits for a trial, and is not skipped for it
    if other.status is not Status.QUEUED or other.attempts:
        return True
    # There may be no scheduler to start a queued run, and it must not keep a person from running the task.
    return not run.trigger.is_by_hand and (other.start_at is None or other.start_at <= now)
