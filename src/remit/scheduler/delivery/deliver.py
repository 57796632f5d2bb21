"""Claims the deliveries that are due, and records how each send went."""

from collections.abc import Collection, Mapping

from remit.channels.port import Result, Sent, TryLater
from remit.delivery import SentToGitHub
from remit.model.access.actor import SCHEDULER
from remit.model.delivery import Delivery, DeliveryStatus
from remit.scheduler.delivery.sender import MAX_CONCURRENT_SENDS, ClaimedDelivery
from remit.store import Transaction
from remit.transitions.github_actions import explain_why_not_to_act
from remit.transitions.notices import dead_letter
from remit.transitions.pull_requests import explain_why_not_to_open

_HELD_BACK_AT_ONCE = 200
_HALTED_SECONDS = 60


def claim_due_deliveries(tx: Transaction, worker_id: str, busy_channels: Collection[str]) -> list[ClaimedDelivery]:
    """Claim the next due delivery of each channel that is not busy, so that a slow channel holds up no other."""
    claims, busy, held_back = [], set(busy_channels), 0
    while (
        len(busy) < MAX_CONCURRENT_SENDS
        and held_back < _HELD_BACK_AT_ONCE
        and (due := tx.outbox.find_due(tx.now, busy))
    ):
        if _hold_back(tx, due):
            held_back += 1
            continue
        tx.outbox.save([claimed := due.as_claimed(worker_id, tx.now)])
        owner_secrets = tx.secrets.get_for_owner(due.data["owner"]) if due.is_for_github else {}
        channels = tx.channels.read_records(tx.outbox.get_owner(due))
        claims.append(ClaimedDelivery(claimed, channels, channels.secrets[channels.first_owner], owner_secrets))
        busy.add(due.channel_key)
    return claims


def is_barred_from_github(tx: Transaction, delivery: Delivery) -> bool:
    """Whether a pull request or an action that is being sent must be called off."""
    return bool(_find_objection(tx, delivery) or tx.halts.get_current())


def _find_objection(tx: Transaction, delivery: Delivery) -> str | None:
    return explain_why_not_to_act(tx, delivery) if delivery.is_github_action else explain_why_not_to_open(tx, delivery)


def _hold_back(tx: Transaction, due: Delivery) -> bool:
    """End or put off a delivery that must not be sent now, and return whether it was one."""
    if due.expires_at <= tx.now:
        _finish_delivery(tx, due.as_expired())
    elif due.is_for_github and (objection := _find_objection(tx, due)):
        _finish_delivery(tx, due.as_dead(objection))
    elif due.is_for_github and tx.halts.get_current():
        tx.outbox.save([due.as_postponed("Remit is halted.", _HALTED_SECONDS, 0, tx.now)])
    else:
        return False
    return True


def record_results(tx: Transaction, worker_id: str, results: Mapping[str, Result]) -> list[Delivery]:
    """Store the results of sends, given by delivery id, and return the deliveries that did not arrive."""
    failed = []
    for delivery_id, result in results.items():
        # While this worker was frozen, another may have sent it, and retention may have removed it since.
        if not (delivery := tx.outbox.find_claimed(worker_id, delivery_id)):
            continue
        if isinstance(result, Sent | TryLater):
            tx.bots.add_posts(result.posts)
        if isinstance(result, TryLater):
            behind = tx.outbox.get_newest_waiting_time(delivery)
            tx.outbox.save(
                [updated := delivery.as_postponed(result.why, result.after, result.parts_sent, tx.now, behind)]
            )
        elif isinstance(result, SentToGitHub):
            _finish_delivery(tx, updated := delivery.as_opened(result.link, tx.now))
        else:
            _finish_delivery(
                tx,
                updated := delivery.as_delivered(tx.now) if isinstance(result, Sent) else delivery.as_dead(result.why),
            )
        failed += [updated] if updated.error else []
    return failed


def _finish_delivery(tx: Transaction, ended: Delivery) -> None:
    """Store a delivery that has been sent or given up on, and let the next one behind it go."""
    if ended.status is DeliveryStatus.DEAD:
        dead_letter(tx, [ended])
    else:
        tx.outbox.save([ended])
        tx.outbox.retry_channel(ended.channel_key, tx.now)
        tx.channels.dismiss_failure_notices(ended.channel_key, tx.now, SCHEDULER)
    tx.outbox.advance_line(ended, tx.now)
