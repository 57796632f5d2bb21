"""Use cases for outgoing messages: listing deliveries, resending dead letters, and the key that signs webhooks."""

from collections.abc import Sequence

from remit import delivery
from remit.control.session import Session, find_by_prefix, needs
from remit.model.access.actor import Scope
from remit.model.advice import Command
from remit.model.delivery import Delivery, DeliveryStatus
from remit.model.errors import Refused
from remit.model.ids import shorten_id
from remit.store import Transaction
from remit.transitions.notices import report_dead_letters


@needs(Scope.READ)
def list_deliveries(session: Session, limit: int, *, dead_only: bool = False) -> list[Delivery]:
    """List the owner's deliveries, newest first."""
    with session.store.read() as tx:
        return tx.outbox.list_newest(session.actor.owner, limit, DeliveryStatus.DEAD if dead_only else None)


@needs(Scope.WRITE)
def resend(session: Session, prefixes: Sequence[str] | None) -> list[Delivery]:
    """Queue dead letters again, each under its old id: those whose ids start with `prefixes`, or all if it is None."""
    with session.begin_change() as tx:
        if prefixes is None:
            dead = tx.outbox.list_newest(session.actor.owner, None, DeliveryStatus.DEAD)[::-1]
        else:
            named = (_find_dead_letter(session, tx, prefix) for prefix in prefixes)
            dead = list({letter.id: letter for letter in named}.values())
        tx.outbox.save(revived := [letter.as_revived(tx.now) for letter in dead])
        for letter in revived:
            tx.outbox.advance_line(letter, tx.now)
            tx.outbox.retry_line(letter, tx.now)
            session.audit_task_change(
                tx, session.find_task(tx, letter.task_id), "resent", delivery=letter.id, channel=letter.channel
            )
        for task_id in {letter.task_id for letter in revived}:
            report_dead_letters(tx, task_id, session.actor.name)
        return revived


@needs(Scope.ADMIN)
def get_signing_key(session: Session) -> str:
    """Return the key that signs outgoing webhooks, for their receivers to check them with."""
    return delivery.load_signing_key(session.home)


def _find_dead_letter(session: Session, tx: Transaction, prefix: str) -> Delivery:
    owner = session.actor.owner
    found = find_by_prefix(
        prefix, lambda start: tx.outbox.list_newest(owner, 2, prefix=start), "delivery", Command("deliveries")
    )
    if found.status is not DeliveryStatus.DEAD:
        raise Refused(f"Delivery {shorten_id(found.id)} is {found.status}, not a dead letter.", code="not-dead")
    return found
