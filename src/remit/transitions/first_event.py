"""Finds the event that began a run's chain or conversation."""

from remit.model.limits import CHAIN_DEPTH, CONVERSATION_RUNS
from remit.model.request import EventSource
from remit.model.run import Run, Trigger
from remit.store import Transaction


def find_first_event(tx: Transaction, run: Run) -> EventSource | None:
    """Return the event that fired this run, or else the first run of its chain or conversation, if one did."""
    for _ in range((CHAIN_DEPTH + 1) * CONVERSATION_RUNS):
        if run.trigger not in (Trigger.CHAIN, Trigger.REPLY) or not run.parent:
            break
        if not (parent := tx.runs.get_by_ids([run.parent]).get(run.parent)):
            break
        run = parent
    return EventSource(run.id, run.trigger.value) if run.trigger.is_event else None
