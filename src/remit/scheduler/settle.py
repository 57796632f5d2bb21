"""Ends attempts and records all that follows from them."""

from collections.abc import Mapping
from dataclasses import replace

from remit.model.outcome import Outcome
from remit.model.run import Attempt, Run
from remit.scheduler.closing import follow_through
from remit.store import Transaction


def settle(tx: Transaction, outcomes: Mapping[Attempt, Outcome]) -> list[Run]:
    """The finished runs. An attempt whose lease has been lost is someone else's to settle, and is passed over."""
    leases = {each.lease for each in tx.attempts.of_runs([each.run_id for each in outcomes]) if each.ended_at is None}
    held = {attempt: outcome for attempt, outcome in outcomes.items() if attempt.lease in leases}
    running = tx.runs.by_ids([attempt.run_id for attempt in held])
    finished = {attempt: running[attempt.run_id].finished(outcome, tx.now) for attempt, outcome in held.items()}
    tx.attempts.end([_ended(attempt, run) for attempt, run in finished.items()])
    runs = list(finished.values())
    tx.runs.save(runs)
    follow_through(tx, runs, tx.tasks.by_ids({run.task_id for run in runs}))
    return runs


def _ended(attempt: Attempt, run: Run) -> Attempt:
    assert run.outcome
    return replace(
        attempt, ended_at=run.finished_at, status=run.status, reason=run.outcome.reason, exit_code=run.outcome.exit_code
    )
