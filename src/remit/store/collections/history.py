"""Finished runs as retention needs them: which may go, and their removal with all that hangs on them."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, Table, delete, exists, func, or_, select, update

from remit.model.delivery import PULL_REQUEST, DeliveryStatus
from remit.model.notices import WAIT_FOR_A_PERSON
from remit.model.outcome import Status
from remit.model.run import Trigger
from remit.model.task import State
from remit.store.collections.base import Repository, unindexed
from remit.store.collections.runs import WORKED
from remit.store.schema import deliveries, metadata, notices, runs, tasks, workers


class Entry(NamedTuple):
    seq: int
    id: str
    task_id: str
    owner: str
    trigger: Trigger
    origin: str
    key: str | None
    slot: datetime | None
    created_at: datetime
    finished_at: datetime | None


class History(Repository):
    """Lists are oldest first. A collection that is passed in is one batch, short enough for any database."""

    def after(self, seq: int, limit: int) -> list[Entry]:
        return self._entries(runs.c.seq > seq, limit=limit)

    def at(self, numbers: Collection[int]) -> list[Entry]:
        return self._entries(runs.c.seq.in_(numbers))

    def named(self, ids: Collection[str]) -> list[Entry]:
        return self._entries(runs.c.id.in_(ids))

    def of_task(self, task_id: str, limit: int) -> list[Entry]:
        return self._entries(runs.c.task_id == task_id, limit=limit)

    def crowded(self, most: int, among: Collection[str] | None = None) -> list[str]:
        """The tasks that have more runs than this."""
        found = select(runs.c.task_id).where(*([] if among is None else [runs.c.task_id.in_(among)]))
        return [row.task_id for row in self._rows(found.group_by(runs.c.task_id).having(func.count() > most))]

    def excess(self, task_id: str, most: int, after: int, keys_since: datetime, limit: int) -> list[Entry]:
        """Its runs that are older than the newest `most`, and that hold no key."""
        edge = nth_newest(runs, task_id, most).correlate(None).scalar_subquery()
        beyond = (runs.c.task_id == task_id) & (runs.c.seq > after) & (runs.c.seq < edge)
        return self._entries(beyond, ~_holds_a_key(keys_since), limit=limit)

    def unneeded(self, numbers: Collection[int]) -> list[Entry]:
        """Those of the runs whose files may go."""
        return self._entries(runs.c.seq.in_(numbers), ~_is_needed())

    def removable(self, numbers: Collection[int], keys_since: datetime) -> list[Entry]:
        """Those that may go altogether."""
        other = runs.alias()
        can_be_resent = (deliveries.c.event == PULL_REQUEST) & (unindexed(deliveries.c.status) == DeliveryStatus.DEAD)
        is_on_record = or_(
            exists().where(tasks.c.id == runs.c.task_id, tasks.c.state == State.DELETED),
            runs.c.slot.is_not(None) & ~exists().where(other.c.task_id == runs.c.task_id, other.c.slot > runs.c.slot),
            # It is what keeps its missed slot from being run by hand again.
            (runs.c.trigger == Trigger.RECOVERY) & exists().where(other.c.id == runs.c.parent),
            exists().where(deliveries.c.run_id == runs.c.id, can_be_resent),
            _holds_a_key(keys_since),
        )
        return self._entries(runs.c.seq.in_(numbers), ~_is_needed(), ~is_on_record)

    def remove(self, ids: Collection[str]) -> None:
        """Notices and dead letters stay, as they may not have been seen."""
        self._connection.execute(update(notices).where(notices.c.run_id.in_(ids)).values(run_id=None))
        arrived = unindexed(deliveries.c.status) == DeliveryStatus.DELIVERED
        self._connection.execute(delete(deliveries).where(deliveries.c.run_id.in_(ids), arrived))
        for table in reversed(metadata.sorted_tables):
            for key in table.foreign_keys:
                if key.column is runs.c.id:
                    self._connection.execute(delete(table).where(key.parent.in_(ids)))
        self._connection.execute(delete(runs).where(runs.c.id.in_(ids)))

    def _entries(self, *tests: ColumnElement[bool], limit: int | None = None) -> list[Entry]:
        wanted = select(*runs.c[Entry._fields]).where(*tests).order_by(runs.c.seq).limit(limit)
        return [Entry(*row) for row in self._rows(wanted)]


def nth_newest(table: Table, task_id: str, place: int) -> Select[Any]:
    return select(table.c.seq).where(table.c.task_id == task_id).order_by(table.c.seq.desc()).offset(place - 1).limit(1)


def _holds_a_key(since: datetime) -> ColumnElement[bool]:
    """An event with no key still counts towards its task's events of the day."""
    is_event = runs.c.trigger.in_([each for each in Trigger if each.is_event])
    return (runs.c.created_at > since) & (is_event | ((runs.c.trigger == Trigger.MANUAL) & runs.c.key.is_not(None)))


def _is_needed() -> ColumnElement[bool]:
    other = runs.alias()
    later = exists().where(other.c.task_id == runs.c.task_id, other.c.seq > runs.c.seq)
    is_cancelled = runs.c.status == Status.CANCELLED
    is_last_to_work = (
        (runs.c.attempts > 0)
        & (runs.c.status.in_(WORKED) | is_cancelled)
        & ~later.where(other.c.status.in_(WORKED), other.c.attempts > 0)
        & ~(is_cancelled & later.where(other.c.status == Status.CANCELLED, other.c.attempts > 0))
    )
    is_pending = unindexed(deliveries.c.status) == DeliveryStatus.PENDING
    is_request = notices.c.kind.in_(WAIT_FOR_A_PERSON) & notices.c.dismissed_by.is_(None)  # which has no index
    return or_(
        runs.c.finished_at.is_(None),
        ~later.where(other.c.finished_at.is_not(None)),
        is_last_to_work,
        exists().where(other.c.parent == runs.c.id, other.c.finished_at.is_(None)),
        exists().where(deliveries.c.run_id == runs.c.id, is_pending),
        exists().where(notices.c.run_id == runs.c.id, is_request),
        exists().where(workers.c.id == runs.c.reserved_for),  # `remit run` has yet to report on it
    )
