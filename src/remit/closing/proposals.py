"""A proposal's notice leaves the inbox when the proposal ends, and not before."""

from collections.abc import Sequence

from remit.model.actor import SCHEDULER
from remit.model.proposal import ProposedChange, Standing
from remit.store import Transaction

_BATCH = 100


def close_proposals(tx: Transaction, ended: Sequence[ProposedChange], status: Standing, actor: str) -> None:
    if ids := [each.id for each in ended]:
        tx.proposals.close(ids, status, tx.now, actor)
        tx.inbox.dismiss(ids, tx.now, actor)


def expire_proposals(tx: Transaction) -> bool:
    """Whether more may be left."""
    expired = tx.proposals.expired(tx.now, _BATCH)
    close_proposals(tx, expired, Standing.EXPIRED, SCHEDULER)
    return len(expired) == _BATCH
