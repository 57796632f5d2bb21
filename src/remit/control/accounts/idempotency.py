"""Idempotency keys: a token's request is carried out once, and a repeat of it gets the same reply."""

from datetime import timedelta

from remit.control.session import Session
from remit.model.errors import BadInput, Refused
from remit.model.limits import KEY_CHARS

KEPT_FOR = timedelta(hours=24)


def reserve(session: Session, key: str, fingerprint: str) -> tuple[int, str] | None:
    """Reserve a key for a request, or return the HTTP status and body with which it was answered before.

    If this returns None, the caller carries the request out and then calls `complete` or `release`. `fingerprint`
    identifies the request, so that a key reused for another one is refused.
    """
    if not 0 < len(key) <= KEY_CHARS or not key.isprintable():
        raise BadInput(f"A key is 1 to {KEY_CHARS} printable characters.")
    with session.store.write() as tx:
        earlier = tx.idempotency.find(_token_id(session), key)
        if earlier is None or earlier.created_at <= tx.now - KEPT_FOR:
            tx.idempotency.purge(tx.now - KEPT_FOR)
            tx.idempotency.reserve(_token_id(session), key, fingerprint, tx.now)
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
    """Store the reply to a reserved key's request. `body` is None for a reply that must not be kept."""
    with session.store.write() as tx:
        tx.idempotency.complete(_token_id(session), key, status, body)


def release(session: Session, key: str) -> None:
    """Release the key of a request that was refused, and so changed nothing."""
    with session.store.write() as tx:
        tx.idempotency.remove(_token_id(session), key)


def _token_id(session: Session) -> str:
    return session.actor.token_id or ""
