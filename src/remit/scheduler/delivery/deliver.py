"""Claims due deliveries for the courier, and records how each send went."""

from collections.abc import Collection, Mapping

from remit.channels.port import Result, Sent, TryLater
from remit.delivery import Opened
from remit.model.delivery import Delivery, DeliveryStatus
from remit.scheduler.delivery.sender import AT_ONCE, ClaimedDelivery
from remit.store import Transaction
from remit.transitions.notices import dead_letter
from remit.transitions.pull_requests import objection_to

_HELD_BACK_AT_ONCE = 200
_HALTED_SECONDS = 60


def claim_due(tx: Transaction, worker: str, busy_channels: Collection[str]) -> list[ClaimedDelivery]:
    """One for each channel, so that a slow one holds up no other."""
    parcels, busy, held_back = [], set(busy_channels), 0
    while len(busy) < AT_ONCE and held_back < _HELD_BACK_AT_ONCE and (due := tx.outbox.due(tx.now, busy)):
        if _is_held_back(tx, due):
            held_back += 1
            continue
        tx.outbox.save([claimed := due.claimed(worker, tx.now)])
        owners = tx.secrets.owned_by(due.data["owner"]) if due.is_pull_request else {}
        parcels.append(ClaimedDelivery(claimed, tx.secrets.of_channels(), owners))
        busy.add(due.channel)
    return parcels


def must_stop(tx: Transaction, pull_request: Delivery) -> bool:
    return bool(objection_to(tx, pull_request) or tx.halts.current())


def _is_held_back(tx: Transaction, due: Delivery) -> bool:
    """If so, it has been ended or put off."""
    if due.expires_at <= tx.now:
        _end(tx, due.expired())
    elif due.is_pull_request and (objection := objection_to(tx, due)):
        _end(tx, due.dead(objection))
    elif due.is_pull_request and tx.halts.current():
        tx.outbox.save([due.put_off("Remit is halted.", _HALTED_SECONDS, 0, tx.now)])
    else:
        return False
    return True


def record_results(tx: Transaction, worker: str, results: Mapping[str, Result]) -> list[Delivery]:
    """By delivery id. Gives those that did not arrive."""
    failed = []
    for delivery_id, result in results.items():
        # While this worker was frozen, another may have sent it, and retention may have removed it since.
        if not (delivery := tx.outbox.claimed_by(worker, delivery_id)):
            continue
        if isinstance(result, TryLater):
            behind = tx.outbox.newest_behind(delivery)
            tx.outbox.save([after := delivery.put_off(result.why, result.after, result.parts_sent, tx.now, behind)])
        elif isinstance(result, Opened):
            _end(tx, after := delivery.opened(result.link, tx.now))
        else:
            _end(tx, after := delivery.delivered(tx.now) if isinstance(result, Sent) else delivery.dead(result.why))
        failed += [after] if after.error else []
    return failed


def _end(tx: Transaction, ended: Delivery) -> None:
    if ended.status is DeliveryStatus.DEAD:
        dead_letter(tx, [ended])
    else:
        tx.outbox.save([ended])
        tx.outbox.retry_channel(ended.channel, tx.now)
    tx.outbox.move_up(ended, tx.now)
