"""Retention's queries on everything but runs: old notices, deliveries and other rows, and deleted tasks."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Column, ColumnElement, Select, Table, delete, exists, func, or_, select, tuple_

from remit.model.delivery import DeliveryStatus
from remit.model.notices import UNDISMISSABLE_KINDS, NoticeKind
from remit.model.outcome import RUN_TRANSITIONS
from remit.model.proposal import Standing
from remit.model.task import State
from remit.store.collections.base import Queries, unindexed
from remit.store.collections.run_retention import IS_LAST_PUSH, IS_SENT_ACTION, select_nth_newest
from remit.store.collections.runs import IS_LIVE
from remit.store.collections.spent_slots import HISTORY_CUT
from remit.store.schema import (
    changes,
    deliveries,
    grants,
    metadata,
    notices,
    proposals,
    runs,
    starts,
    tasks,
    tokens,
    tolerated,
    watch_histories,
)

PrunedTable = Literal["notices", "deliveries", "proposals", "changes"]
"""The name of a table whose rows retention removes by age or by count."""


class RetentionQueries(Queries):
    """Finds and removes old rows. Rows are found in a read transaction, and their `seq` then given to `remove`."""

    def find_older(self, table_name: PrunedTable, cutoff: datetime, now: datetime, after: int, limit: int) -> list[int]:
        """Return the `seq` of removable rows made before `cutoff`, oldest first, starting past `after`."""
        table, time_column, is_removable = _get_removal_rule(table_name)
        # No index has the time. But rows arrive in its order, so the search can end at the first recent one.
        first_recent = self._list_seqs(
            select(table.c.seq).where(table.c.seq > after, time_column.between(cutoff, now)), 1
        )
        conditions = (
            table.c.seq > after,
            time_column < cutoff,
            is_removable,
            *(table.c.seq < seq for seq in first_recent),
        )
        return self._list_seqs(select(table.c.seq).where(*conditions), limit)

    def find_tasks_over_limit(self, table_name: PrunedTable, max_rows: int) -> list[str]:
        """Return the ids of the tasks that have more than `max_rows` rows in the table."""
        table = metadata.tables[table_name]
        query = select(table.c.task_id).group_by(table.c.task_id).having(func.count() > max_rows)
        return [row.task_id for row in self._rows(query)]

    def find_excess(self, table_name: PrunedTable, task_id: str, max_rows: int, after: int, limit: int) -> list[int]:
        """Return the `seq` of the task's removable rows that are older than its newest `max_rows`."""
        table, _, is_removable = _get_removal_rule(table_name)
        oldest_kept = select_nth_newest(table, task_id, max_rows).correlate(None).scalar_subquery()
        conditions = (table.c.task_id == task_id, table.c.seq > after, table.c.seq < oldest_kept, is_removable)
        return self._list_seqs(select(table.c.seq).where(*conditions), limit)

    def remove(self, table_name: PrunedTable, seqs: Sequence[int]) -> None:
        """Delete those of the given rows that are still removable."""
        table, _, is_removable = _get_removal_rule(table_name)
        self._connection.execute(delete(table).where(table.c.seq.in_(seqs), is_removable))

    def remove_starts(self, cutoff: datetime, limit: int) -> int:
        return self._remove_batch(starts, starts.c.at < cutoff, limit)

    def remove_tokens(self, cutoff: datetime, limit: int) -> int:
        return self._remove_batch(tokens, (tokens.c.revoked_at < cutoff) | (tokens.c.expires_at < cutoff), limit)

    def find_unused_grants(self) -> list[str]:
        """Return the grants that have stored refusals or a watch history, and that no run will start or end under."""
        is_current = exists().where(tasks.c.id == grants.c.task_id, tasks.c.grant_id == grants.c.id)
        is_in_use = exists().where(runs.c.task_id == grants.c.task_id, IS_LIVE)
        has_records = or_(*(grants.c.id.in_(select(table.c.grant_id)) for table in _GRANT_TABLES))
        query = select(grants.c.id).where(has_records, ~is_current, ~is_in_use)
        return [row.id for row in self._rows(query)]

    def remove_grant_records(self, grant_id: str) -> None:
        """Delete a grant's tolerated refusals and watch history."""
        for table in _GRANT_TABLES:
            self._connection.execute(delete(table).where(table.c.grant_id == grant_id))

    def find_removable_tasks(self, cutoff: datetime, only: str | None = None) -> list[str]:
        """Return the deleted tasks that have not changed since `cutoff`, and that nothing waits on."""
        child = runs.alias()
        is_pending = deliveries.c.status == DeliveryStatus.PENDING
        live_child = child.c.status.in_(list(RUN_TRANSITIONS)) & (child.c.parent == runs.c.id)
        query = select(tasks.c.id).where(
            tasks.c.state == State.DELETED,
            *([tasks.c.id == only] if only else []),
            ~exists().where(changes.c.task_id == tasks.c.id, changes.c.at >= cutoff, changes.c.action != HISTORY_CUT),
            ~exists().where(runs.c.task_id == tasks.c.id, IS_LIVE),
            ~exists().where(deliveries.c.task_id == tasks.c.id, is_pending),
            ~exists().where(live_child, unindexed(runs.c.task_id) == tasks.c.id),
        )
        return [row.id for row in self._rows(query)]

    def remove_task_records(self, task_id: str, limit: int) -> bool:
        """Delete one batch of the rows that refer to a task with no runs left.

        Returns True once only `remove_task` remains to be done.
        """
        task_grants = select(grants.c.id).where(grants.c.task_id == task_id)
        conditions = [
            (table, table.c.task_id == task_id) for table in _list_task_tables() if table.name not in _EMPTIED_LAST
        ]
        conditions += [(table, table.c.grant_id.in_(task_grants)) for table in _GRANT_TABLES]
        conditions += [(changes, (changes.c.task_id == task_id) & (changes.c.action != "deleted"))]
        return all(self._remove_batch(table, condition, limit) < limit for table, condition in conditions)

    def remove_task(self, task_id: str) -> None:
        for table in _list_task_tables():
            if table.name in _EMPTIED_LAST:
                self._connection.execute(delete(table).where(table.c.task_id == task_id))
        self._connection.execute(delete(tasks).where(tasks.c.id == task_id))

    def find_existing_tasks(self, ids: Collection[str]) -> set[str]:
        return {row.id for row in self._rows(select(tasks.c.id).where(tasks.c.id.in_(ids)))}

    def get_last_change_time(self) -> datetime | None:
        last = select(func.max(changes.c.seq)).correlate(None).scalar_subquery()
        return next((row.at for row in self._rows(select(changes.c.at).where(changes.c.seq == last))), None)

    def _list_seqs(self, query: Select[Any], limit: int) -> list[int]:
        return [row.seq for row in self._rows(query.order_by(query.selected_columns.seq).limit(limit))]

    def _remove_batch(self, table: Table, condition: ColumnElement[bool], limit: int) -> int:
        keys = list(table.primary_key)
        some = select(*keys).where(condition).limit(limit).correlate(None)
        return self._connection.execute(delete(table).where(tuple_(*keys).in_(some))).rowcount


_GRANT_TABLES = (tolerated, watch_histories)
_EMPTIED_LAST = ("changes", "grants", "revisions")
"""The tables emptied last. Without their rows a task could not be read, or be known to be long deleted."""


def _list_task_tables() -> list[Table]:
    """Return the tables that have a `task_id`, in an order in which they can be emptied.

    Tables that refer to a run are left out, as their rows have gone with the run.
    """
    tables = (table for table in reversed(metadata.sorted_tables) if "task_id" in table.c and table is not runs)
    return [table for table in tables if not any(key.column is runs.c.id for key in table.foreign_keys)]


def _get_removal_rule(table_name: PrunedTable) -> tuple[Table, Column[Any], ColumnElement[bool]]:
    """Return the table, the column that has a row's time, and the condition that a row may be removed."""
    table = metadata.tables[table_name]
    is_settled = {
        "notices": notices.c.dismissed_at.is_not(None)
        | notices.c.kind.not_in([*UNDISMISSABLE_KINDS, NoticeKind.ATTENTION]),
        "deliveries": (deliveries.c.status != DeliveryStatus.PENDING) & ~IS_LAST_PUSH & ~IS_SENT_ACTION,
        "proposals": proposals.c.status != Standing.OPEN,
        "changes": changes.c.action != HISTORY_CUT,
    }[table_name]
    # The last row stays, or its number would be given out again, and those who follow the store would miss a row.
    is_not_last = table.c.seq < select(func.max(table.alias().c.seq)).scalar_subquery()
    is_of_deleted_task = exists().where(tasks.c.id == table.c.task_id, tasks.c.state == State.DELETED)
    return table, table.c.at if table is changes else table.c.created_at, is_settled & is_not_last & ~is_of_deleted_task
