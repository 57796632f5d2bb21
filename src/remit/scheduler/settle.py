"""Ends attempts and records all that follows from them."""

from collections.abc import Mapping

from remit.closing import follow_through
from remit.model.outcome import Outcome
from remit.model.run import Attempt, Run
from remit.model.values import replace
from remit.store import Transaction


def settle(tx: Transaction, outcomes: Mapping[Attempt, Outcome]) -> list[Run]:
    """The finished runs. An attempt whose lease has been lost is someone else's to settle, and is passed over."""
    leased = tx.queue.leased([attempt.run_id for attempt in outcomes])
    finished = {
        attempt: leased[attempt.lease][0].finished(outcome, tx.now)
        for attempt, outcome in outcomes.items()
        if attempt.lease in leased
    }
    tx.attempts.end([_ended(attempt, run) for attempt, run in finished.items()])
    runs = list(finished.values())
    tx.runs.save(runs)
    follow_through(tx, runs, {task.id: task for _, task in leased.values()})
    return runs


def _ended(attempt: Attempt, run: Run) -> Attempt:
    assert run.outcome
    return replace(
        attempt, ended_at=run.finished_at, status=run.status, reason=run.outcome.reason, exit_code=run.outcome.exit_code
    )
