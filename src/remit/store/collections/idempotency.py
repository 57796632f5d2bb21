"""Queries on the stored responses to API requests that had an idempotency key."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, insert, select, tuple_, update

from remit.store.collections.base import Queries
from remit.store.schema import replies

_PURGED_AT_ONCE = 100


class StoredResponse(NamedTuple):
    """The response to one request. `fingerprint` identifies the request, to detect a key that is reused."""

    fingerprint: str
    status: int | None
    """The HTTP status, or None until the request has been carried out."""
    body: str | None
    created_at: datetime


class IdempotencyQueries(Queries):
    def find(self, token_id: str, key: str) -> StoredResponse | None:
        query = select(*replies.c[StoredResponse._fields]).where(_has_key(token_id, key))
        return next((StoredResponse(*row) for row in self._rows(query)), None)

    def reserve(self, token_id: str, key: str, fingerprint: str, now: datetime) -> None:
        """Record that a request with this key has begun, in place of any earlier one."""
        self.remove(token_id, key)
        row = {"token_id": token_id, "key": key, "fingerprint": fingerprint, "created_at": now}
        self._write(insert(replies), [row])

    def complete(self, token_id: str, key: str, status: int, body: str | None) -> None:
        self._connection.execute(update(replies).where(_has_key(token_id, key)).values(status=status, body=body))

    def remove(self, token_id: str, key: str) -> None:
        self._connection.execute(delete(replies).where(_has_key(token_id, key)))

    def purge(self, until: datetime) -> None:
        """Delete some of the responses made by `until`: only a few, since the scheduler waits meanwhile."""
        keys = replies.c["token_id", "key"]
        old = select(*keys).where(replies.c.created_at <= until).limit(_PURGED_AT_ONCE)
        self._connection.execute(delete(replies).where(tuple_(*keys).in_(old)))


def _has_key(token_id: str, key: str) -> ColumnElement[bool]:
    return (replies.c.token_id == token_id) & (replies.c.key == key)
