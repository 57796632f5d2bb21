"""Queries on the outbox of deliveries.

The pending deliveries of one task to one channel form a "line", and are sent in order. Only the head of a line has a
`next_try_at`, so only the head is ever due.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, cast

from sqlalchemy import Executable, bindparam, func, insert, select, update

from remit.model.delivery import LONGEST_WAIT, PULL_REQUEST, SHORT_WAIT, Delivery, DeliveryStatus
from remit.model.pushes import Push
from remit.store.collections.base import Queries, has_prefix, unindexed
from remit.store.collections.inbox_audit import OWNER_OF_TASK
from remit.store.collections.message_steps import add_steps, restore_steps
from remit.store.schema import deliveries, tasks

_COLUMNS = [column for column in deliveries.c if column.name not in ("seq", "owner")]
DELIVERIES = select(*_COLUMNS, tasks.c.name.label("task")).join(tasks)
_INSERT = insert(deliveries).values(owner=OWNER_OF_TASK)
_OF_RUNS = DELIVERIES.where(deliveries.c.run_id.in_(bindparam("keys"))).order_by(deliveries.c.seq)
_CHANGEABLE_FIELDS = (
    *("status", "next_try_at", "not_before", "tries", "parts_sent", "worker", "error"),
    *("expires_at", "delivered_at", "data", "failing_since"),
)
_UPDATE = update(deliveries).where(deliveries.c.id == bindparam("delivery"))

_NOW = bindparam("now", type_=deliveries.c.next_try_at.type)
_LATER = bindparam("later", type_=deliveries.c.next_try_at.type)
_IS_HEAD = deliveries.c.next_try_at.is_not(None)
_CHANNEL_KEY = deliveries.c.channel_owner + "/" + deliveries.c.channel
_CHANNEL_IS_FREE = _CHANNEL_KEY.not_in(bindparam("busy"))
_DUE = DELIVERIES.where(deliveries.c.next_try_at <= _NOW, _CHANNEL_IS_FREE).order_by(deliveries.c.next_try_at).limit(1)
_NEXT_TRY = select(func.min(deliveries.c.next_try_at)).where(_IS_HEAD)
_NEXT_TRY_IF_FREE = _NEXT_TRY.where(_CHANNEL_IS_FREE)
_CLAIMED = DELIVERIES.where(deliveries.c.id == bindparam("delivery"), deliveries.c.worker == bindparam("holder"))
_RESET_DISTANT = update(deliveries).where(deliveries.c.next_try_at > _LATER).values(next_try_at=_NOW)

_TO_CHANNEL = deliveries.c.channel == bindparam("to")
_IN_LINE = (deliveries.c.status == DeliveryStatus.PENDING) & (deliveries.c.task_id == bindparam("of")) & _TO_CHANNEL
_HEAD = select(deliveries.c.id).where(_IN_LINE, _IS_HEAD).limit(1)
_FIRST_SEQ = select(func.min(deliveries.c.seq)).where(_IN_LINE).scalar_subquery()
_ADVANCE_LINE = update(deliveries).where(deliveries.c.seq == _FIRST_SEQ).values(next_try_at=_NOW)
_BEHIND = select(deliveries.c.seq).where(_IN_LINE, ~_IS_HEAD).order_by(deliveries.c.seq.desc())
_NEWEST_BEHIND = _BEHIND.with_only_columns(deliveries.c.created_at).limit(1)
_OVERFLOW = DELIVERIES.where(deliveries.c.seq.in_(_BEHIND.offset(bindparam("most"))))
_BACKING_OFF = (
    select(*deliveries.c["id", "not_before"])
    .where(deliveries.c.next_try_at > _LATER, deliveries.c.worker.is_(None))
    .where(deliveries.c.not_before.is_(None) | (deliveries.c.not_before < deliveries.c.next_try_at))
    .order_by(deliveries.c.tries, deliveries.c.next_try_at)
    .limit(1)
)
_BACKING_OFF_IN_LINE = _BACKING_OFF.where(_IN_LINE)
_BACKING_OFF_ON_CHANNEL = _BACKING_OFF.where(bindparam("to") == _CHANNEL_KEY)
_PUSHES = (
    select(*deliveries.c["run_id", "status", "channel", "data"])
    .where(deliveries.c.status.in_(list(DeliveryStatus)), deliveries.c.task_id == bindparam("of"))
    .where(deliveries.c.event == PULL_REQUEST)
    .order_by(deliveries.c.seq.desc())
    .limit(1_000)
)


class OutboxQueries(Queries):
    def add(self, delivery: Delivery) -> None:
        self._write(_INSERT, [add_steps(vars(delivery), "body", "error") | {"of_task": delivery.task_id}])

    def save(self, changed: Sequence[Delivery]) -> None:
        self._write(
            _UPDATE,
            [
                {"delivery": delivery.id}
                | add_steps({name: getattr(delivery, name) for name in _CHANGEABLE_FIELDS}, "error")
                for delivery in changed
            ],
        )

    def advance_line(self, delivery: Delivery, now: datetime) -> None:
        """Make the oldest delivery in this one's line due now, unless the line already has a head."""
        if not self._rows(_HEAD, **_line_parameters(delivery)):
            self._connection.execute(_ADVANCE_LINE, {"now": now, **_line_parameters(delivery)})

    def retry_line(self, delivery: Delivery, now: datetime) -> None:
        """End the backoff of the head of this delivery's line, so that those behind it need not wait that out."""
        self._retry_one(_BACKING_OFF_IN_LINE, now, **_line_parameters(delivery))

    def retry_channel(self, channel_key: str, now: datetime) -> None:
        """End the backoff of one delivery to a channel that has just worked. If it arrives, the next gets its turn."""
        self._retry_one(_BACKING_OFF_ON_CHANNEL, now, to=channel_key)

    def get_newest_waiting_time(self, delivery: Delivery) -> datetime | None:
        """Return when the newest delivery that waits behind this line's head was made."""
        return next((row.created_at for row in self._rows(_NEWEST_BEHIND, **_line_parameters(delivery))), None)

    def list_overflow(self, delivery: Delivery, keep: int) -> list[Delivery]:
        """Return the deliveries that wait behind the head of this one's line, except the newest `keep`."""
        return self._list_deliveries(_OVERFLOW, most=keep, **_line_parameters(delivery))

    def find_due(self, now: datetime, except_channels: Collection[str]) -> Delivery | None:
        """Return the delivery that has been due longest, leaving out those to the channels with these keys."""
        return next(iter(self._list_deliveries(_DUE, now=now, busy=list(except_channels))), None)

    def get_next_try_time(self, except_channels: Collection[str]) -> datetime | None:
        rows = self._rows(_NEXT_TRY_IF_FREE, busy=list(except_channels)) if except_channels else self._rows(_NEXT_TRY)
        return cast(datetime | None, rows[0][0])

    def release_claims(self, worker: str, now: datetime) -> None:
        """Make the deliveries that a worker had claimed due again.

        They may or may not have arrived, and are sent again under the same id. That try is not counted: it says nothing
        of the channel, and would lengthen the wait after a failure.
        """
        claimed = update(deliveries).where(deliveries.c.next_try_at.is_not(None), deliveries.c.worker == worker)
        self._connection.execute(claimed.values(worker=None, next_try_at=now, tries=deliveries.c.tries - 1))

    def reset_distant_tries(self, now: datetime) -> None:
        """Make due now each delivery whose next try is too far off for any backoff, as after the clock is set back."""
        self._connection.execute(_RESET_DISTANT, {"now": now, "later": now + LONGEST_WAIT})

    def get_owner(self, delivery: Delivery) -> str:
        """Return the owner of the delivery's task."""
        return str(self._rows(select(tasks.c.owner).where(tasks.c.id == delivery.task_id))[0].owner)

    def list_dead(self, task_id: str, limit: int) -> tuple[list[Delivery], int]:
        """Return a task's newest dead letters, and how many it has in all."""
        is_dead = deliveries.c.status == DeliveryStatus.DEAD, deliveries.c.task_id == task_id
        newest = self._list_deliveries(DELIVERIES.where(*is_dead).order_by(deliveries.c.seq.desc()).limit(limit))
        return newest, int(self._rows(select(func.count()).where(*is_dead))[0][0])

    def list_for_runs(self, run_ids: Collection[str]) -> list[Delivery]:
        return [delivery_from_row(row._asdict()) for row in self._rows_for_keys(_OF_RUNS, run_ids)]

    def list_pushes(self, task_id: str, source: str) -> list[Push]:
        """Return what a task has lately sent to pull requests in the repository `source`, newest first."""
        return [_push_from_row(row) for row in self._rows(_PUSHES, of=task_id) if row.channel.lower() == source.lower()]

    def list_recent_to(self, repository: str, since: datetime) -> list[Delivery]:
        """Return every task's deliveries to a repository that are on their way, or have arrived since then."""
        is_recent = (deliveries.c.status == DeliveryStatus.PENDING) | (deliveries.c.delivered_at >= since)
        return self._list_deliveries(
            DELIVERIES.where(func.lower(deliveries.c.channel) == repository.lower(), is_recent)
        )

    def find_claimed(self, worker: str, delivery_id: str) -> Delivery | None:
        """Return the delivery, if this worker still has the claim on it."""
        return next(iter(self._list_deliveries(_CLAIMED, delivery=delivery_id, holder=worker)), None)

    def list_newest(
        self, owner: str, limit: int | None, status: DeliveryStatus | None = None, prefix: str = ""
    ) -> list[Delivery]:
        is_owned = (unindexed(deliveries.c.owner) if prefix else deliveries.c.owner) == owner
        query = DELIVERIES.where(is_owned, *([deliveries.c.status == status] if status else []))
        query = query.where(has_prefix(deliveries.c.id, prefix)) if prefix else query
        return self._list_deliveries(query.order_by(deliveries.c.seq.desc()).limit(limit))

    def _retry_one(self, backing_off: Executable, now: datetime, **parameters: str) -> None:
        """End the backoff of the matching delivery that has been tried least. A `Retry-After` still holds."""
        for row in self._rows(backing_off, later=now + SHORT_WAIT, **parameters):
            self._write(_UPDATE, [{"delivery": row.id, "next_try_at": max(now, row.not_before or now)}])

    def _list_deliveries(self, statement: Executable, **parameters: Any) -> list[Delivery]:
        return [delivery_from_row(row._asdict()) for row in self._rows(statement, **parameters)]


def _line_parameters(delivery: Delivery) -> dict[str, str]:
    return {"of": delivery.task_id, "to": delivery.channel}


def _push_from_row(row: Any) -> Push:
    data = row.data
    number = int(data["link"].rpartition("/")[2]) if "link" in data else None
    return Push(row.run_id, row.status, data["branch"], data["commit"], data["base"], data.get("subject"), number)


def delivery_from_row(row: Mapping[str, Any]) -> Delivery:
    return Delivery(**restore_steps(row, "body", "error"))
