"""The owner's notices."""

from collections.abc import Sequence

from remit.control.session import Session
from remit.model.errors import BadInput, NotFound
from remit.model.records import Notice
from remit.store import Transaction


def notices(session: Session, limit: int, *, dismissed_too: bool = False) -> list[Notice]:
    with session.store.read() as tx:
        return tx.inbox.newest(session.actor.owner, limit, dismissed_too=dismissed_too)


def count(session: Session) -> int:
    with session.store.read() as tx:
        return tx.inbox.count_open(session.actor.owner)


def dismiss(session: Session, prefixes: Sequence[str] | None) -> list[str]:
    """Those named or, given None, all. They stay in the store."""
    with session.store.write() as tx:
        if prefixes is None:
            chosen = tx.inbox.newest(session.actor.owner, None)
        else:
            chosen = [_find(session, tx, prefix) for prefix in prefixes]
        ids = [notice.id for notice in chosen]
        tx.inbox.dismiss(ids, tx.now, session.actor.name)
        return ids


def _find(session: Session, tx: Transaction, prefix: str) -> Notice:
    valid = prefix.isascii() and prefix.isalnum()
    matches = tx.inbox.newest(session.actor.owner, 2, dismissed_too=True, prefix=prefix.lower()) if valid else []
    if len(matches) > 1:
        raise BadInput(f"More than one notice starts with {prefix!r}. Give more of its id.")
    if not matches:
        raise NotFound(f"There is no notice {prefix[:80]!r}. See their ids: remit inbox")
    return matches[0]
