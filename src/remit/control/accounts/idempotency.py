"""Idempotency keys: a token's request is carried out once, and a repeat of it gets the same reply."""

from datetime import timedelta

from remit.control.session import Session
from remit.model.errors import BadInput, Refused
from remit.model.limits import KEY_CHARS

KEPT_FOR = timedelta(hours=24)


def reserve(session: Session, key: str, fingerprint: str) -> tuple[int, str] | None:
    """The status and body that were answered before. Given None, carry the request out, then `complete` or `free`."""
    if not 0 < len(key) <= KEY_CHARS or not key.isprintable():
        raise BadInput(f"A key is 1 to {KEY_CHARS} printable characters.")
    with session.store.write() as tx:
        earlier = tx.idempotency.find(_holder(session), key)
        if earlier is None or earlier.created_at <= tx.now - KEPT_FOR:
            tx.idempotency.purge(tx.now - KEPT_FOR)
            tx.idempotency.reserve(_holder(session), key, fingerprint, tx.now)
            return None
    if earlier.fingerprint != fingerprint:
        raise Refused("That key was used for another request. Give each request a key of its own.", code="key-reused")
    if earlier.status is None:
        raise Refused(
            "The request with that key is still going, or was cut off. Try again; if this lasts, look at whether it "
            "took effect, and use a new key.",
            code="key-in-progress",
        )
    if earlier.body is None:
        raise Refused(
            "The request with that key was carried out. Its reply was shown once, and was not kept.", code="shown-once"
        )
    return earlier.status, earlier.body


def complete(session: Session, key: str, status: int, body: str | None) -> None:
    """`body` is None for one that must not be kept."""
    with session.store.write() as tx:
        tx.idempotency.complete(_holder(session), key, status, body)


def free(session: Session, key: str) -> None:
    """For a request that was refused, and so changed nothing."""
    with session.store.write() as tx:
        tx.idempotency.remove(_holder(session), key)


def _holder(session: Session) -> str:
    return session.actor.token_id or ""
