"""Looking at deliveries, resending dead letters, and trying a channel."""

from collections.abc import Sequence

from remit import delivery
from remit.channels.port import Message, Sent
from remit.control.session import Session, needs, the_one
from remit.model.access.actor import Scope
from remit.model.advice import Command
from remit.model.delivery import Delivery, DeliveryStatus
from remit.model.errors import Refused
from remit.model.ids import new_id, short
from remit.model.notices import NoticeKind
from remit.store import Transaction


@needs(Scope.READ)
def listed(session: Session, limit: int, *, dead_only: bool = False) -> list[Delivery]:
    with session.store.read() as tx:
        return tx.outbox.list_newest(session.actor.owner, limit, DeliveryStatus.DEAD if dead_only else None)


def latest(session: Session, earlier: Sequence[Delivery]) -> list[Delivery]:
    with session.store.read() as tx:
        return [tx.outbox.get_by_id(each.id) for each in earlier]


@needs(Scope.WRITE)
def resend(session: Session, prefixes: Sequence[str] | None) -> list[Delivery]:
    """Those named or, given None, every dead letter. Each keeps its id."""
    with session.changing() as tx:
        if prefixes is None:
            dead = tx.outbox.list_newest(session.actor.owner, None, DeliveryStatus.DEAD)[::-1]
        else:
            dead = list({each.id: each for each in (_dead_letter(session, tx, one) for one in prefixes)}.values())
        tx.outbox.save(revived := [each.revived(tx.now) for each in dead])
        for each in revived:
            tx.outbox.advance_line(each, tx.now)
            tx.outbox.retry_line(each, tx.now)
            tx.inbox.dismiss_kind(each.task_id, NoticeKind.UNDELIVERED, tx.now, session.actor.name)
            session.record(tx, session.find(tx, each.task_id), "resent", delivery=each.id, channel=each.channel)
        return revived


@needs(Scope.READ)
def channels(session: Session) -> dict[str, str]:
    """Each name, and where it leads, with no token."""
    return {name: settings.shown for name, settings in session.config.channels.items()}


@needs(Scope.APPROVE)
def try_channel(session: Session, written: str) -> str:
    """Send a message at once, past the outbox, and if it arrives retry those that wait. Gives the channel."""
    name = session.config.channel_name(written)
    with session.store.read() as tx:
        sealed = tx.secrets.get_for_channels()
    body = f"This is a test of the channel {name}, sent by {session.actor.name}."
    message = Message(new_id(), "test", "A test from Remit", body, tx.now, {"task": None, "task_id": None, "run": None})
    if not isinstance(result := delivery.send_message(session.home, session.config, name, sealed, message), Sent):
        raise Refused((f"The test did not reach {name}. " + result.why), code="undelivered")
    with session.changing() as tx:
        tx.outbox.retry_channel(name, tx.now)
    return name


@needs(Scope.ADMIN)
def signing_key(session: Session) -> str:
    return delivery.signing_key(session.home)


def _dead_letter(session: Session, tx: Transaction, prefix: str) -> Delivery:
    owner = session.actor.owner
    found = the_one(
        prefix, lambda start: tx.outbox.list_newest(owner, 2, prefix=start), "delivery", Command("deliveries")
    )
    if found.status is not DeliveryStatus.DEAD:
        raise Refused(f"Delivery {short(found.id)} is {found.status}, not a dead letter.", code="not-dead")
    return found
