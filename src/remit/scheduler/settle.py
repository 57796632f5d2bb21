"""Ends attempts and records all that follows from them."""

from collections.abc import Mapping

from remit.closing import follow_through
from remit.model.outcome import Outcome
from remit.model.refusals import judged
from remit.model.run import Attempt, Run
from remit.model.task import Task
from remit.model.values import replace
from remit.store import Transaction


def settle(tx: Transaction, outcomes: Mapping[Attempt, Outcome]) -> list[Run]:
    """The finished runs. An attempt whose lease has been lost is someone else's to settle, and is passed over."""
    leased = tx.queue.leased([attempt.run_id for attempt in outcomes])
    finished = {
        attempt: _finished(tx, *leased[attempt.lease], outcome)
        for attempt, outcome in outcomes.items()
        if attempt.lease in leased
    }
    tx.attempts.end([_ended(attempt, run) for attempt, run in finished.items()])
    runs = list(finished.values())
    tx.runs.save(runs)
    follow_through(tx, runs, {task.id: task for _, task in leased.values()})
    return runs


def _finished(tx: Transaction, run: Run, task: Task, outcome: Outcome) -> Run:
    if outcome.refusals and run.grant_id:
        outcome = judged(outcome, tx.grants.tolerated(run.grant_id))
    return run.finished(outcome, tx.now, is_agent=task.definition.is_agent)


def _ended(attempt: Attempt, run: Run) -> Attempt:
    assert run.outcome
    return replace(
        attempt, ended_at=run.finished_at, status=run.status, reason=run.outcome.reason, exit_code=run.outcome.exit_code
    )
