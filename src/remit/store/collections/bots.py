"""Queries for two-way channels: pairings, the messages that bots have sent and heard, and their listeners' leases."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, bindparam, delete, insert, select, update

from remit.model.channels.pairing import ChatPost, ChatService, ListenerLease, Pairing
from remit.model.delivery import Delivery
from remit.store.collections.base import Queries
from remit.store.collections.outbox import DELIVERIES, delivery_from_row
from remit.store.schema import bot_listeners, chat_events, chat_posts, deliveries, pairings, tokens

_EVENTS_KEPT = timedelta(days=2)
"""Longer than a service goes on repeating an event. Telegram keeps one for 24 hours."""

_UNREVOKED = (
    select(pairings, *tokens.c["owner", "created_at"])
    .join(tokens, tokens.c.id == pairings.c.token_id)
    .where(tokens.c.revoked_at.is_(None))
    .order_by(tokens.c.seq)
)
_PAIRED = _UNREVOKED.where(pairings.c.account.is_not(None))
_LIVE = _UNREVOKED.where(tokens.c.expires_at.is_(None) | (tokens.c.expires_at > bindparam("now")))
_ANY_LIVE = _LIVE.with_only_columns(pairings.c.token_id).order_by(None).limit(1)
_DELIVERIES = DELIVERIES.where(deliveries.c.id.in_(bindparam("keys")))
_OPEN_POSTS = select(chat_posts).where(chat_posts.c.bot == bindparam("of_bot"), chat_posts.c.open.is_not(None))


class BotQueries(Queries):
    def add_pairing(self, pairing: Pairing) -> None:
        self._write(insert(pairings), [{column.name: getattr(pairing, column.name) for column in pairings.c}])

    def list_paired(self) -> list[Pairing]:
        """Return everyone's pairings that have an account, oldest first."""
        return [_pairing_from_row(**row._asdict()) for row in self._rows(_PAIRED)]

    def list_live(self, now: datetime) -> list[Pairing]:
        """Return everyone's pairings, with those whose code can still be used."""
        return [_pairing_from_row(**row._asdict()) for row in self._rows(_LIVE, now=now)]

    def has_pairings(self, now: datetime) -> bool:
        """Whether `list_live` would return any."""
        return bool(self._rows(_ANY_LIVE, now=now))

    def add_posts(self, posts: Sequence[ChatPost]) -> None:
        """Record messages, except those that are on record already."""
        for post in posts:
            if not self.find_post(post.bot, post.chat, post.message):
                self._write(insert(chat_posts), [vars(post) | {"open": post.is_open or None}])

    def find_post(self, bot: str, chat: str, message: str) -> ChatPost | None:
        rows = self._rows(select(chat_posts).where(_is_post(bot, chat, message)))
        return next((ChatPost(bot, chat, message, row.delivery_id, bool(row.open)) for row in rows), None)

    def list_open_posts(self, bot: str) -> list[ChatPost]:
        rows = self._rows(_OPEN_POSTS, of_bot=bot)
        return [ChatPost(bot, row.chat, row.message, row.delivery_id, True) for row in rows]

    def close_post(self, post: ChatPost) -> None:
        self._connection.execute(
            update(chat_posts).where(_is_post(post.bot, post.chat, post.message)).values(open=None)
        )

    def get_deliveries(self, ids: Collection[str]) -> dict[str, Delivery]:
        """Return the deliveries that messages or buttons stand for, by id, whoever owns them."""
        return {row.id: delivery_from_row(row._asdict()) for row in self._rows_for_keys(_DELIVERIES, ids)}

    def has_event(self, bot: str, key: str) -> bool:
        return bool(self._rows(select(chat_events).where(chat_events.c.bot == bot, chat_events.c.key == key)))

    def add_event(self, bot: str, key: str, now: datetime) -> bool:
        """Record that an event has been acted on. Return False if it had been already."""
        if self.has_event(bot, key):
            return False
        self._connection.execute(delete(chat_events).where(chat_events.c.at < now - _EVENTS_KEPT))
        self._write(insert(chat_events), [{"bot": bot, "key": key, "at": now}])
        return True

    def get_leases(self) -> dict[str, ListenerLease]:
        """Return the listeners' leases by bot, including those that have run out."""
        return {row.bot: ListenerLease(**row._asdict()) for row in self._rows(select(bot_listeners))}

    def put_lease(self, lease: ListenerLease) -> None:
        self._connection.execute(delete(bot_listeners).where(bot_listeners.c.bot == lease.bot))
        self._write(insert(bot_listeners), [vars(lease)])

    def release_leases(self, holder: str) -> None:
        self._connection.execute(delete(bot_listeners).where(bot_listeners.c.holder == holder))


def _is_post(bot: str, chat: str, message: str) -> ColumnElement[bool]:
    return (chat_posts.c.bot == bot) & (chat_posts.c.chat == chat) & (chat_posts.c.message == message)


def _pairing_from_row(service: str, **columns: Any) -> Pairing:
    return Pairing(service=ChatService(service), **columns)
