"""What was answered to each request that had an idempotency key."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, insert, select, tuple_, update

from remit.store.collections.base import Repository
from remit.store.schema import replies

_PURGED_AT_ONCE = 100


class Reply(NamedTuple):
    fingerprint: str
    status: int | None
    """None until the request has been carried out."""
    body: str | None
    created_at: datetime


class Replies(Repository):
    def find(self, token_id: str, key: str) -> Reply | None:
        wanted = select(*replies.c[Reply._fields]).where(_is(token_id, key))
        return next((Reply(*row) for row in self._rows(wanted)), None)

    def reserve(self, token_id: str, key: str, fingerprint: str, now: datetime) -> None:
        self.forget(token_id, key)
        row = {"token_id": token_id, "key": key, "fingerprint": fingerprint, "created_at": now}
        self._write(insert(replies), [row])

    def complete(self, token_id: str, key: str, status: int, body: str | None) -> None:
        self._connection.execute(update(replies).where(_is(token_id, key)).values(status=status, body=body))

    def forget(self, token_id: str, key: str) -> None:
        self._connection.execute(delete(replies).where(_is(token_id, key)))

    def purge(self, until: datetime) -> None:
        """A few at a time, since the scheduler waits meanwhile."""
        keys = replies.c["token_id", "key"]
        old = select(*keys).where(replies.c.created_at <= until).limit(_PURGED_AT_ONCE)
        self._connection.execute(delete(replies).where(tuple_(*keys).in_(old)))


def _is(token_id: str, key: str) -> ColumnElement[bool]:
    return (replies.c.token_id == token_id) & (replies.c.key == key)
