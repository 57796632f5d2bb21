"""Finds the event that began a run's chain or conversation."""

from remit.model.fast_dataclass import fast_replace
from remit.model.limits import CHAIN_DEPTH, CONVERSATION_RUNS
from remit.model.request import EventSource, Request
from remit.model.run import Run, Trigger
from remit.store import Transaction


def _find_first_run(tx: Transaction, run: Run) -> Run | None:
    """Return the run that began this one's chain or conversation, or None if it is no longer on record."""
    for _ in range((CHAIN_DEPTH + 1) * CONVERSATION_RUNS):
        if run.trigger not in (Trigger.CHAIN, Trigger.REPLY) or not run.parent:
            return run
        if not (parent := tx.runs.get_by_ids([run.parent]).get(run.parent)):
            break
        run = parent
    return None


def add_first_event(tx: Transaction, request: Request, run: Run) -> Request:
    """Add the event that fired this run, or else the first run of its chain or conversation, if one did."""
    if not (first := _find_first_run(tx, run)):
        return fast_replace(request, is_origin_lost=True)
    event = EventSource(first.id, first.trigger.value) if first.trigger.is_event else None
    return fast_replace(request, event=event)
