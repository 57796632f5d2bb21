"""Saves a change to a task without losing sight of any slot or queued run that it overtakes."""

from dataclasses import replace

from remit.model.gate import through_gate
from remit.model.outcome import Outcome, Reason, Status
from remit.model.run import Cancellation, Run
from remit.model.task import Task
from remit.schedule.due import overtaken_runs
from remit.store import Transaction


def save_change(tx: Transaction, before: Task, after: Task) -> Task:
    tx.runs.add(tx.runs.for_unused_slots(overtaken_runs(before, after, tx.now)))
    tx.tasks.save([after])
    gated = [through_gate(run, after, busy=False, now=tx.now) for run in tx.runs.live_of(after.id)]
    tx.runs.save([run for run in gated if run.outcome])
    return after


def with_expiry_applied(tx: Transaction, task: Task) -> Task:
    current = task.as_of(tx.now)
    return task if current is task else save_change(tx, task, current)


def cancel_run(tx: Transaction, run: Run, reason: Reason, actor: str) -> Run:
    """A queued run ends here. A running one is marked, for its worker to end and settle."""
    run = replace(run, cancellation=run.cancellation or Cancellation(reason, actor, tx.now))
    if run.status is Status.QUEUED:
        run = run.finished(Outcome(reason), tx.now)
    tx.runs.save([run])
    return run
