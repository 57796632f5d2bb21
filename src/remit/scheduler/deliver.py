"""Claims due deliveries for the courier, and records how each send went."""

from collections.abc import Collection, Mapping

from remit.channels.port import Result, Sent, TryLater
from remit.closing.telling import bury
from remit.model.delivery import Delivery, DeliveryStatus
from remit.scheduler.courier import AT_ONCE, Parcel
from remit.store import Transaction

_EXPIRED_AT_ONCE = 200


def claim_due(tx: Transaction, worker: str, busy_channels: Collection[str]) -> list[Parcel]:
    """One for each channel, so that a slow one holds up no other."""
    parcels, busy, expired = [], set(busy_channels), 0
    while len(busy) < AT_ONCE and expired < _EXPIRED_AT_ONCE and (due := tx.outbox.due(tx.now, busy)):
        if due.expires_at <= tx.now:
            _end(tx, due.expired())
            expired += 1
            continue
        tx.outbox.save([claimed := due.claimed(worker, tx.now)])
        parcels.append(Parcel(claimed, tx.secrets.of_channels()))
        busy.add(due.channel)
    return parcels


def record_results(tx: Transaction, worker: str, results: Mapping[str, Result]) -> list[Delivery]:
    """By delivery id. Gives those that did not arrive."""
    failed = []
    for delivery_id, result in results.items():
        delivery = tx.outbox.by_id(delivery_id)
        if delivery.worker != worker:
            continue
        if isinstance(result, TryLater):
            tx.outbox.save([after := delivery.put_off(result.why, result.after, result.parts_sent, tx.now)])
        else:
            _end(tx, after := delivery.delivered(tx.now) if isinstance(result, Sent) else delivery.dead(result.why))
        failed += [after] if after.error else []
    return failed


def _end(tx: Transaction, ended: Delivery) -> None:
    if ended.status is DeliveryStatus.DEAD:
        bury(tx, [ended])
    else:
        tx.outbox.save([ended])
    tx.outbox.move_up(ended, tx.now)
