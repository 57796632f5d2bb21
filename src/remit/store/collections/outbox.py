"""Deliveries. Those of one task to one channel form a line, and only the first of a line is ever due."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, cast

from sqlalchemy import Executable, bindparam, func, insert, select, update

from remit.model.delivery import LONGEST_WAIT, SHORT_WAIT, Delivery, DeliveryStatus
from remit.store.collections.base import Repository, has_prefix
from remit.store.schema import deliveries, tasks

DELIVERIES = select(*(column for column in deliveries.c if column.name != "seq"), tasks.c.name.label("task")).join(
    tasks
)
_OF_RUNS = DELIVERIES.where(deliveries.c.run_id.in_(bindparam("keys"))).order_by(deliveries.c.seq)
_CHANGEABLE = (
    *("status", "next_try_at", "not_before", "tries", "parts_sent", "worker", "error"),
    *("expires_at", "delivered_at", "data"),
)
_UPDATE = update(deliveries).where(deliveries.c.id == bindparam("delivery"))

_NOW = bindparam("now", type_=deliveries.c.next_try_at.type)
_LATER = bindparam("later", type_=deliveries.c.next_try_at.type)
_HAS_ITS_TIME = deliveries.c.next_try_at.is_not(None)
_IS_FREE = deliveries.c.channel.not_in(bindparam("busy"))
_DUE = DELIVERIES.where(deliveries.c.next_try_at <= _NOW, _IS_FREE).order_by(deliveries.c.next_try_at).limit(1)
_NEXT_TRY = select(func.min(deliveries.c.next_try_at)).where(_HAS_ITS_TIME)
_NEXT_TRY_IF_FREE = _NEXT_TRY.where(_IS_FREE)
_CLAIMED = DELIVERIES.where(deliveries.c.id == bindparam("delivery"), deliveries.c.worker == bindparam("holder"))
_BROUGHT_BACK = update(deliveries).where(deliveries.c.next_try_at > _LATER).values(next_try_at=_NOW)

_TO_CHANNEL = deliveries.c.channel == bindparam("to")
_IN_LINE = (deliveries.c.status == DeliveryStatus.PENDING) & (deliveries.c.task_id == bindparam("of")) & _TO_CHANNEL
_HEAD = select(deliveries.c.id).where(_IN_LINE, _HAS_ITS_TIME).limit(1)
_FIRST = select(func.min(deliveries.c.seq)).where(_IN_LINE).scalar_subquery()
_MOVE_UP = update(deliveries).where(deliveries.c.seq == _FIRST).values(next_try_at=_NOW)
_BEHIND = select(deliveries.c.seq).where(_IN_LINE, ~_HAS_ITS_TIME).order_by(deliveries.c.seq.desc())
_NEWEST_BEHIND = _BEHIND.with_only_columns(deliveries.c.created_at).limit(1)
_BEYOND = DELIVERIES.where(deliveries.c.seq.in_(_BEHIND.offset(bindparam("most"))))
_BACKING_OFF = (
    select(*deliveries.c["id", "not_before"])
    .where(deliveries.c.next_try_at > _LATER, deliveries.c.worker.is_(None))
    .where(deliveries.c.not_before.is_(None) | (deliveries.c.not_before < deliveries.c.next_try_at))
    .order_by(deliveries.c.tries, deliveries.c.next_try_at)
    .limit(1)
)
_BACKING_OFF_IN_LINE, _BACKING_OFF_ON_CHANNEL = _BACKING_OFF.where(_IN_LINE), _BACKING_OFF.where(_TO_CHANNEL)


class Outbox(Repository):
    def add(self, delivery: Delivery) -> None:
        self._write(insert(deliveries), [vars(delivery)])

    def save(self, changed: Sequence[Delivery]) -> None:
        self._write(
            _UPDATE, [{"delivery": one.id} | {name: getattr(one, name) for name in _CHANGEABLE} for one in changed]
        )

    def move_up(self, last: Delivery, now: datetime) -> None:
        """Make the first in this one's line due, unless one of them already has its time."""
        if not self._rows(_HEAD, **_line_of(last)):
            self._connection.execute(_MOVE_UP, {"now": now, **_line_of(last)})

    def retry_line(self, last: Delivery, now: datetime) -> None:
        """End the backoff of the first in this one's line, so that those behind it need not wait that out."""
        self._retry_one(_BACKING_OFF_IN_LINE, now, **_line_of(last))

    def retry_channel(self, channel: str, now: datetime) -> None:
        """End the backoff of one message, as the channel works. If that one arrives, it is the next one's turn."""
        self._retry_one(_BACKING_OFF_ON_CHANNEL, now, to=channel)

    def newest_behind(self, first: Delivery) -> datetime | None:
        """When the last that waits in this one's line was made."""
        return next((row.created_at for row in self._rows(_NEWEST_BEHIND, **_line_of(first))), None)

    def beyond(self, last: Delivery, most: int) -> list[Delivery]:
        """Those that wait in this one's line, but for the newest `most`."""
        return self._found(_BEYOND, most=most, **_line_of(last))

    def due(self, now: datetime, but_channels: Collection[str]) -> Delivery | None:
        return next(iter(self._found(_DUE, now=now, busy=list(but_channels))), None)

    def next_try(self, but_channels: Collection[str]) -> datetime | None:
        rows = self._rows(_NEXT_TRY_IF_FREE, busy=list(but_channels)) if but_channels else self._rows(_NEXT_TRY)
        return cast(datetime | None, rows[0][0])

    def release(self, worker: str, now: datetime) -> None:
        """What it was sending may or may not have arrived, and is sent again under the same id.

        That try is not counted: it says nothing of the channel, and would lengthen the wait after a failure.
        """
        held = update(deliveries).where(deliveries.c.next_try_at.is_not(None), deliveries.c.worker == worker)
        self._connection.execute(held.values(worker=None, next_try_at=now, tries=deliveries.c.tries - 1))

    def follow_clock_back(self, now: datetime) -> None:
        self._connection.execute(_BROUGHT_BACK, {"now": now, "later": now + LONGEST_WAIT})

    def of_runs(self, run_ids: Collection[str]) -> list[Delivery]:
        return [Delivery(**row._asdict()) for row in self._rows_for(_OF_RUNS, run_ids)]

    def by_id(self, delivery_id: str) -> Delivery:
        return self._found(DELIVERIES.where(deliveries.c.id == delivery_id))[0]

    def claimed_by(self, worker: str, delivery_id: str) -> Delivery | None:
        return next(iter(self._found(_CLAIMED, delivery=delivery_id, holder=worker)), None)

    def newest(
        self, owner: str, limit: int | None, status: DeliveryStatus | None = None, prefix: str = ""
    ) -> list[Delivery]:
        wanted = DELIVERIES.where(tasks.c.owner == owner, *([deliveries.c.status == status] if status else []))
        wanted = wanted.where(has_prefix(deliveries.c.id, prefix)) if prefix else wanted
        return self._found(wanted.order_by(deliveries.c.seq.desc()).limit(limit))

    def _retry_one(self, backing_off: Executable, now: datetime, **parameters: str) -> None:
        """The one that has been tried least. A `Retry-After` still holds."""
        for row in self._rows(backing_off, later=now + SHORT_WAIT, **parameters):
            self._write(_UPDATE, [{"delivery": row.id, "next_try_at": max(now, row.not_before or now)}])

    def _found(self, statement: Executable, **parameters: Any) -> list[Delivery]:
        return [Delivery(**row._asdict()) for row in self._rows(statement, **parameters)]


def _line_of(delivery: Delivery) -> dict[str, str]:
    return {"of": delivery.task_id, "to": delivery.channel}
