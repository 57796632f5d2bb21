"""Deliveries. Those of one task to one channel form a line, and only the first of a line is ever due."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import cast

from sqlalchemy import ColumnElement, Executable, bindparam, func, insert, select, update

from remit.model.delivery import LONGEST_WAIT, SHORT_WAIT, Delivery, DeliveryStatus
from remit.store.repository import Repository, has_prefix
from remit.store.schema import deliveries, tasks

DELIVERIES = select(*(column for column in deliveries.c if column.name != "seq"), tasks.c.name.label("task")).join(
    tasks
)
_OF_RUNS = DELIVERIES.where(deliveries.c.run_id.in_(bindparam("keys"))).order_by(deliveries.c.seq)
_NEXT_TRY = select(func.min(deliveries.c.next_try_at)).where(deliveries.c.next_try_at.is_not(None))
_CHANGEABLE = (
    *("status", "next_try_at", "not_before", "tries", "parts_sent", "worker", "error"),
    *("expires_at", "delivered_at", "data"),
)
_UPDATE = update(deliveries).where(deliveries.c.id == bindparam("delivery"))


class Outbox(Repository):
    def add(self, delivery: Delivery) -> None:
        self._write(insert(deliveries), [vars(delivery)])

    def save(self, changed: Sequence[Delivery]) -> None:
        self._write(
            _UPDATE, [{"delivery": one.id} | {name: getattr(one, name) for name in _CHANGEABLE} for one in changed]
        )

    def move_up(self, last: Delivery, now: datetime) -> None:
        """Make the first in this one's line due, unless one of them already has its time."""
        if not self._rows(
            select(deliveries.c.id).where(_in_line(last), deliveries.c.next_try_at.is_not(None)).limit(1)
        ):
            first = select(func.min(deliveries.c.seq)).where(_in_line(last)).scalar_subquery()
            self._connection.execute(update(deliveries).where(deliveries.c.seq == first).values(next_try_at=now))

    def retry_line(self, last: Delivery, now: datetime) -> None:
        """End the backoff of the first in this one's line, so that those behind it need not wait that out."""
        self._retry_one(_in_line(last), now)

    def retry_channel(self, channel: str, now: datetime) -> None:
        """End the backoff of one message, as the channel works. If that one arrives, it is the next one's turn."""
        self._retry_one(deliveries.c.channel == channel, now)

    def newest_behind(self, first: Delivery) -> datetime | None:
        """When the last that waits in this one's line was made."""
        waiting = select(deliveries.c.created_at).where(_in_line(first), deliveries.c.next_try_at.is_(None))
        return next((row.created_at for row in self._rows(waiting.order_by(deliveries.c.seq.desc()).limit(1))), None)

    def beyond(self, last: Delivery, most: int) -> list[Delivery]:
        """Those that wait in this one's line, but for the newest `most`."""
        waiting = select(deliveries.c.seq).where(_in_line(last), deliveries.c.next_try_at.is_(None))
        return self._found(
            DELIVERIES.where(deliveries.c.seq.in_(waiting.order_by(deliveries.c.seq.desc()).offset(most)))
        )

    def due(self, now: datetime, but_channels: Collection[str]) -> Delivery | None:
        due = DELIVERIES.where(deliveries.c.next_try_at <= now, deliveries.c.channel.not_in(but_channels))
        return next(iter(self._found(due.order_by(deliveries.c.next_try_at).limit(1))), None)

    def next_try(self, but_channels: Collection[str]) -> datetime | None:
        return cast(
            datetime | None,
            self._rows(_NEXT_TRY.where(deliveries.c.channel.not_in(but_channels)) if but_channels else _NEXT_TRY)[0][0],
        )

    def release(self, worker: str, now: datetime) -> None:
        """What it was sending may or may not have arrived, and is sent again under the same id.

        That try is not counted: it says nothing of the channel, and would lengthen the wait after a failure.
        """
        held = update(deliveries).where(deliveries.c.next_try_at.is_not(None), deliveries.c.worker == worker)
        self._connection.execute(held.values(worker=None, next_try_at=now, tries=deliveries.c.tries - 1))

    def follow_clock_back(self, now: datetime) -> None:
        ahead = update(deliveries).where(deliveries.c.next_try_at > now + LONGEST_WAIT)
        self._connection.execute(ahead.values(next_try_at=now))

    def of_runs(self, run_ids: Collection[str]) -> list[Delivery]:
        return [Delivery(**row._asdict()) for row in self._rows_for(_OF_RUNS, run_ids)]

    def by_id(self, delivery_id: str) -> Delivery:
        return self._found(DELIVERIES.where(deliveries.c.id == delivery_id))[0]

    def claimed_by(self, worker: str, delivery_id: str) -> Delivery | None:
        held = DELIVERIES.where(deliveries.c.id == delivery_id, deliveries.c.worker == worker)
        return next(iter(self._found(held)), None)

    def newest(
        self, owner: str, limit: int | None, status: DeliveryStatus | None = None, prefix: str = ""
    ) -> list[Delivery]:
        wanted = DELIVERIES.where(tasks.c.owner == owner, *([deliveries.c.status == status] if status else []))
        wanted = wanted.where(has_prefix(deliveries.c.id, prefix)) if prefix else wanted
        return self._found(wanted.order_by(deliveries.c.seq.desc()).limit(limit))

    def _retry_one(self, among: ColumnElement[bool], now: datetime) -> None:
        """The one that has been tried least. A `Retry-After` still holds."""
        is_backing_off = (deliveries.c.next_try_at > now + SHORT_WAIT) & deliveries.c.worker.is_(None)
        can_be_sooner = deliveries.c.not_before.is_(None) | (deliveries.c.not_before < deliveries.c.next_try_at)
        wanted = select(*deliveries.c["id", "not_before"]).where(among, is_backing_off, can_be_sooner)
        for row in self._rows(wanted.order_by(deliveries.c.tries, deliveries.c.next_try_at).limit(1)):
            self._write(_UPDATE, [{"delivery": row.id, "next_try_at": max(now, row.not_before or now)}])

    def _found(self, statement: Executable) -> list[Delivery]:
        return [Delivery(**row._asdict()) for row in self._rows(statement)]


def _in_line(last: Delivery) -> ColumnElement[bool]:
    is_pending = deliveries.c.status == DeliveryStatus.PENDING
    return is_pending & (deliveries.c.task_id == last.task_id) & (deliveries.c.channel == last.channel)
