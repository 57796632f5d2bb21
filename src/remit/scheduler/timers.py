"""Handles what has come due: retries, lapsed approvals and proposals, overdue successes and reminders."""

from datetime import datetime

from remit.model.advice import Command, next_step
from remit.model.fast_dataclass import fast_replace
from remit.model.ids import new_id
from remit.model.notices import Notice, NoticeKind
from remit.model.outcome import Status
from remit.model.rules.gate import gate_waiting_run
from remit.model.run import Run
from remit.model.task import AlertLevel, Incident, State, Task
from remit.model.text.durations import format_duration
from remit.store import Transaction
from remit.transitions.finish_runs import apply_consequences
from remit.transitions.notices import expire_proposals, notify_owner
from remit.transitions.slots import BATCH


def find_next_timer(tx: Transaction) -> datetime | None:
    """Return when the next timer of any run or task is due."""
    return min(filter(None, (tx.queue.get_next_timer(tx.now), tx.tasks.get_next_check_time())), default=None)


def handle_due_timers(tx: Transaction) -> tuple[list[Run], bool]:
    """Act on the timers that are due. Return the runs that this finished, and whether more may be left to do."""
    _restart_future_waits(tx)
    overtaken = tx.queue.list_timer_expired(tx.now, BATCH)
    runs = [gate_waiting_run(run, task, tx.now) for run, task, _ in overtaken]
    tx.runs.save([run.as_requeued() if run.status is Status.RETRYING else run for run in runs])
    apply_consequences(tx, runs, {queued.task.id: queued.task for queued in overtaken})
    tx.should_wake_workers |= any(run.status is Status.RETRYING for run in runs)
    to_check = tx.tasks.list_due_for_check(tx.now, BATCH)
    tx.tasks.save(
        [_remind_of_draft(tx, task) if task.state is State.DRAFT else _alert_no_success(tx, task) for task in to_check]
    )
    has_more = expire_proposals(tx) or BATCH in (len(overtaken), len(to_check))
    return [run for run in runs if run.outcome], has_more


def _restart_future_waits(tx: Transaction) -> None:
    """After the clock is set back, restart each wait that began in what is now the future."""
    for run, _, _ in tx.queue.list_timed_after(tx.now):
        assert run.timed_at
        back = run.timed_at - tx.now
        start_at, start_by = (instant and instant - back for instant in (run.start_at, run.start_by))
        tx.runs.save([fast_replace(run, timed_at=tx.now, start_at=start_at, start_by=start_by)])


def _remind_of_draft(tx: Transaction, task: Task) -> Task:
    message = f"{task.name} has been a draft for a day, and does not run. " + next_step(
        "To review it", task.approve_command
    )
    notify_owner(tx, task, [Notice.for_task(task, NoticeKind.REMINDER, message, tx.now)])
    return fast_replace(task, check_at=None)


def _alert_no_success(tx: Transaction, task: Task) -> Task:
    """Tell the owner that `expect_success_within` has passed. That happens once, until the next success."""
    within = task.definition.expect_success_within
    assert within
    message = f"{task.name} has had no success for {format_duration(within)}. " + next_step(
        "To find out why", Command("why", task.name)
    )
    notify_owner(tx, task, [Notice.for_task(task, NoticeKind.WATCHDOG, message, tx.now)])
    incident = task.incident or Incident(new_id())
    return fast_replace(
        task, check_at=None, incident=fast_replace(incident, alerted=max(incident.alerted, AlertLevel.ABSENCE))
    )
