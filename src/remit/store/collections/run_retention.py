"""Retention's queries on runs: finding the old runs that may be removed, and removing them with their rows."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, Table, delete, exists, func, or_, select, update

from remit.model.delivery import GITHUB_ACTION, PULL_REQUEST, DeliveryStatus
from remit.model.notices import KINDS_OF_WAITING_RUNS
from remit.model.outcome import RUN_TRANSITIONS, Status
from remit.model.run import Trigger
from remit.model.task import State
from remit.store.collections.base import Queries, unindexed
from remit.store.collections.runs import WORKED_STATUSES, has_status, is_trial
from remit.store.schema import deliveries, metadata, notices, runs, tasks, workers

_LATER_PUSH = deliveries.alias()
IS_LAST_PUSH = (
    (deliveries.c.event == PULL_REQUEST)
    & ~exists()
    .where(
        _LATER_PUSH.c.status == DeliveryStatus.DELIVERED,
        _LATER_PUSH.c.task_id == deliveries.c.task_id,
        _LATER_PUSH.c.channel == deliveries.c.channel,
        _LATER_PUSH.c.seq > deliveries.c.seq,
        _LATER_PUSH.c.event == PULL_REQUEST,
    )
    .correlate(deliveries)
    & (unindexed(deliveries.c.status) == DeliveryStatus.DELIVERED)
)
"""Whether a delivery is its task's last to reach a pull request. The next run finds that pull request by it."""
IS_SENT_ACTION = (deliveries.c.event == GITHUB_ACTION) & (unindexed(deliveries.c.status) == DeliveryStatus.DELIVERED)
"""Whether a delivery has acted on GitHub. It holds a link of its run's receipt, so it goes only with that run."""


class RunRecord(NamedTuple):
    """The columns of a run that retention decides by. `seq` is its place in the order of arrival."""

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


class RunRetentionQueries(Queries):
    """Finds and removes old runs.

    Lists are oldest first. A collection that is passed in must be one batch, short enough for any database.
    """

    def list_after(self, seq: int, limit: int) -> list[RunRecord]:
        return self._list_records(runs.c.seq > seq, limit=limit)

    def list_by_seq(self, seqs: Collection[int]) -> list[RunRecord]:
        return self._list_records(runs.c.seq.in_(seqs))

    def list_by_ids(self, ids: Collection[str]) -> list[RunRecord]:
        return self._list_records(runs.c.id.in_(ids))

    def list_for_task(self, task_id: str, limit: int) -> list[RunRecord]:
        return self._list_records(runs.c.task_id == task_id, limit=limit)

    def find_tasks_over_limit(self, max_runs: int, among: Collection[str] | None = None) -> list[str]:
        """Return the ids of the tasks that have more than `max_runs` runs."""
        query = select(runs.c.task_id).where(*([] if among is None else [runs.c.task_id.in_(among)]))
        return [row.task_id for row in self._rows(query.group_by(runs.c.task_id).having(func.count() > max_runs))]

    def list_excess(self, task_id: str, max_runs: int, after: int, keys_since: datetime, limit: int) -> list[RunRecord]:
        """Return the task's runs that are older than its newest `max_runs`, except those that hold a key."""
        oldest_kept = select_nth_newest(runs, task_id, max_runs).correlate(None).scalar_subquery()
        is_excess = (runs.c.task_id == task_id) & (runs.c.seq > after) & (runs.c.seq < oldest_kept)
        return self._list_records(is_excess, ~_holds_a_key(keys_since), limit=limit)

    def list_with_removable_files(self, seqs: Collection[int]) -> list[RunRecord]:
        """Return those of the given runs whose files may be removed."""
        return self._list_records(runs.c.seq.in_(seqs), ~_is_needed())

    def list_removable(self, seqs: Collection[int], keys_since: datetime) -> list[RunRecord]:
        """Return those of the given runs that may be removed altogether."""
        other = runs.alias()
        is_for_github = deliveries.c.event.in_((PULL_REQUEST, GITHUB_ACTION))
        can_be_resent = is_for_github & (unindexed(deliveries.c.status) == DeliveryStatus.DEAD)
        must_keep_row = or_(
            exists().where(tasks.c.id == runs.c.task_id, tasks.c.state == State.DELETED),
            # The run of the task's latest slot.
            runs.c.slot.is_not(None) & ~exists().where(other.c.task_id == runs.c.task_id, other.c.slot > runs.c.slot),
            # A recovery run is what keeps its missed slot from being run by hand again.
            (runs.c.trigger == Trigger.RECOVERY) & exists().where(other.c.id == runs.c.parent),
            exists().where(deliveries.c.run_id == runs.c.id, can_be_resent | IS_LAST_PUSH),
            _holds_a_key(keys_since),
        )
        return self._list_records(runs.c.seq.in_(seqs), ~_is_needed(), ~must_keep_row)

    def remove(self, ids: Collection[str]) -> None:
        """Delete runs and the rows that refer to them.

        Notices and dead letters stay, as they may not have been seen.
        """
        self._connection.execute(update(notices).where(notices.c.run_id.in_(ids)).values(run_id=None))
        is_delivered = unindexed(deliveries.c.status) == DeliveryStatus.DELIVERED
        self._connection.execute(delete(deliveries).where(deliveries.c.run_id.in_(ids), is_delivered))
        for table in reversed(metadata.sorted_tables):
            for key in table.foreign_keys:
                if key.column is runs.c.id:
                    self._connection.execute(delete(table).where(key.parent.in_(ids)))
        self._connection.execute(delete(runs).where(runs.c.id.in_(ids)))

    def _list_records(self, *conditions: ColumnElement[bool], limit: int | None = None) -> list[RunRecord]:
        query = select(*runs.c[RunRecord._fields]).where(*conditions).order_by(runs.c.seq).limit(limit)
        return [RunRecord(*row) for row in self._rows(query)]


def select_nth_newest(table: Table, task_id: str, position: int) -> Select[Any]:
    """Select the `seq` of the task's row at `position`, where 1 is the newest."""
    return (
        select(table.c.seq).where(table.c.task_id == task_id).order_by(table.c.seq.desc()).offset(position - 1).limit(1)
    )


def _holds_a_key(since: datetime) -> ColumnElement[bool]:
    """Match runs since `since` whose key still stops a repeat.

    An event with no key matches too, as it still counts towards its task's events of the day.
    """
    is_event = runs.c.trigger.in_([trigger for trigger in Trigger if trigger.is_event])
    return (runs.c.created_at > since) & (is_event | ((runs.c.trigger == Trigger.MANUAL) & runs.c.key.is_not(None)))


def _is_needed() -> ColumnElement[bool]:
    """Match runs whose files must stay: the live ones, a task's latest results, and those that something waits on."""
    other = runs.alias()
    later = exists().where(other.c.task_id == runs.c.task_id, other.c.seq > runs.c.seq)
    later = later.where(is_trial(runs) | ~is_trial(other))  # a trial takes the place of no result of the task's own
    is_cancelled = runs.c.status == Status.CANCELLED
    # The latest run that got as far as its work is kept, and so is a cancelled one that came after it.
    is_last_to_work = (
        (runs.c.attempts > 0)
        & (runs.c.status.in_(WORKED_STATUSES) | is_cancelled)
        & ~later.where(other.c.status.in_(WORKED_STATUSES), other.c.attempts > 0)
        & ~(is_cancelled & later.where(other.c.status == Status.CANCELLED, other.c.attempts > 0))
    )
    is_pending = unindexed(deliveries.c.status) == DeliveryStatus.PENDING
    is_request = notices.c.kind.in_(KINDS_OF_WAITING_RUNS) & notices.c.dismissed_by.is_(
        None
    )  # `dismissed_by` has no index
    return or_(
        runs.c.finished_at.is_(None),
        ~later.where(other.c.finished_at.is_not(None)),
        is_last_to_work,
        runs.c.id.in_(_select_ancestors_of_live_runs()),
        exists().where(deliveries.c.run_id == runs.c.id, is_pending),
        exists().where(notices.c.run_id == runs.c.id, is_request),
        exists().where(workers.c.id == runs.c.reserved_for),  # `remit run` has yet to report on it
    )


def _select_ancestors_of_live_runs() -> Select[Any]:
    """Select the ids of the runs that live ones follow, however far up: the first may hold their event."""
    live, earlier = runs.alias(), runs.alias()
    parents = select(live.c.parent.label("id")).where(has_status(live, *RUN_TRANSITIONS), live.c.parent.is_not(None))
    found = parents.cte("ancestors", recursive=True, nesting=True)
    found = found.union(select(earlier.c.parent).where(earlier.c.id == found.c.id, earlier.c.parent.is_not(None)))
    return select(found.c.id)
