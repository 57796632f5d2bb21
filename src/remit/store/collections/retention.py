"""The rows other than runs that pile up, and what is left of deleted tasks."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Column, ColumnElement, Select, Table, delete, exists, func, or_, select, tuple_

from remit.model.delivery import DeliveryStatus
from remit.model.notices import STAY_UNTIL_DECIDED, NoticeKind
from remit.model.outcome import RUN_MOVES
from remit.model.proposal import Standing
from remit.model.task import State
from remit.store.collections.base import Repository, unindexed
from remit.store.collections.history import nth_newest
from remit.store.collections.runs import IS_LIVE
from remit.store.collections.spent_slots import SPENT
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

Pile = Literal["notices", "deliveries", "proposals", "changes"]


class Leftovers(Repository):
    """Each pile is looked through in a read, and what was found is then given to `remove`."""

    def older(self, pile: Pile, cutoff: datetime, now: datetime, after: int, limit: int) -> list[int]:
        table, when, may_go = _rules(pile)
        # No index has the time. But rows arrive in its order, so the search can end at the first that is young.
        young = self._numbers(select(table.c.seq).where(table.c.seq > after, when.between(cutoff, now)), 1)
        tests = (table.c.seq > after, when < cutoff, may_go, *(table.c.seq < each for each in young))
        return self._numbers(select(table.c.seq).where(*tests), limit)

    def crowded(self, pile: Pile, most: int) -> list[str]:
        table = metadata.tables[pile]
        found = select(table.c.task_id).group_by(table.c.task_id).having(func.count() > most)
        return [row.task_id for row in self._rows(found)]

    def excess(self, pile: Pile, task_id: str, most: int, after: int, limit: int) -> list[int]:
        table, _, may_go = _rules(pile)
        edge = nth_newest(table, task_id, most).correlate(None).scalar_subquery()
        tests = (table.c.task_id == task_id, table.c.seq > after, table.c.seq < edge, may_go)
        return self._numbers(select(table.c.seq).where(*tests), limit)

    def remove(self, pile: Pile, numbers: Sequence[int]) -> None:
        table, _, may_go = _rules(pile)
        self._connection.execute(delete(table).where(table.c.seq.in_(numbers), may_go))

    def remove_starts(self, cutoff: datetime, limit: int) -> int:
        return self._remove_some(starts, starts.c.at < cutoff, limit)

    def remove_tokens(self, cutoff: datetime, limit: int) -> int:
        return self._remove_some(tokens, (tokens.c.revoked_at < cutoff) | (tokens.c.expires_at < cutoff), limit)

    def outworn_grants(self) -> list[str]:
        """The grants that have refusals or a watch history on record, and that no run will start or end under."""
        is_current = exists().where(tasks.c.id == grants.c.task_id, tasks.c.grant_id == grants.c.id)
        is_in_use = exists().where(runs.c.task_id == grants.c.task_id, IS_LIVE)
        has_records = or_(*(grants.c.id.in_(select(table.c.grant_id)) for table in _OF_GRANTS))
        found = select(grants.c.id).where(has_records, ~is_current, ~is_in_use)
        return [row.id for row in self._rows(found)]

    def remove_of_grant(self, grant_id: str) -> None:
        for table in _OF_GRANTS:
            self._connection.execute(delete(table).where(table.c.grant_id == grant_id))

    def deleted_before(self, cutoff: datetime, only: str | None = None) -> list[str]:
        """Deleted tasks that nobody has touched since, and that nothing waits on."""
        child = runs.alias()
        is_pending = deliveries.c.status == DeliveryStatus.PENDING
        live_child = child.c.status.in_(list(RUN_MOVES)) & (child.c.parent == runs.c.id)
        found = select(tasks.c.id).where(
            tasks.c.state == State.DELETED,
            *([tasks.c.id == only] if only else []),
            ~exists().where(changes.c.task_id == tasks.c.id, changes.c.at >= cutoff, changes.c.action != SPENT),
            ~exists().where(runs.c.task_id == tasks.c.id, IS_LIVE),
            ~exists().where(deliveries.c.task_id == tasks.c.id, is_pending),
            ~exists().where(live_child, unindexed(runs.c.task_id) == tasks.c.id),
        )
        return [row.id for row in self._rows(found)]

    def remove_of_task(self, task_id: str, limit: int) -> bool:
        """One batch of what refers to a task that has no runs left. True once only `remove_task` remains."""
        outworn = select(grants.c.id).where(grants.c.task_id == task_id)
        tests = [(table, table.c.task_id == task_id) for table in _of_tasks() if table.name not in _LAST]
        tests += [(table, table.c.grant_id.in_(outworn)) for table in _OF_GRANTS]
        tests += [(changes, (changes.c.task_id == task_id) & (changes.c.action != "deleted"))]
        return all(self._remove_some(table, test, limit) < limit for table, test in tests)

    def remove_task(self, task_id: str) -> None:
        for table in _of_tasks():
            if table.name in _LAST:
                self._connection.execute(delete(table).where(table.c.task_id == task_id))
        self._connection.execute(delete(tasks).where(tasks.c.id == task_id))

    def known_tasks(self, ids: Collection[str]) -> set[str]:
        return {row.id for row in self._rows(select(tasks.c.id).where(tasks.c.id.in_(ids)))}

    def last_change_at(self) -> datetime | None:
        last = select(func.max(changes.c.seq)).correlate(None).scalar_subquery()
        return next((row.at for row in self._rows(select(changes.c.at).where(changes.c.seq == last))), None)

    def _numbers(self, wanted: Select[Any], limit: int) -> list[int]:
        return [row.seq for row in self._rows(wanted.order_by(wanted.selected_columns.seq).limit(limit))]

    def _remove_some(self, table: Table, test: ColumnElement[bool], limit: int) -> int:
        keys = list(table.primary_key)
        some = select(*keys).where(test).limit(limit).correlate(None)
        return self._connection.execute(delete(table).where(tuple_(*keys).in_(some))).rowcount


_OF_GRANTS = (tolerated, watch_histories)
_LAST = ("changes", "grants", "revisions")
"""Without these a task could not be read, or told to be long deleted."""


def _of_tasks() -> list[Table]:
    """In an order that they can be emptied in. Those that hang on a run have gone with it."""
    found = (table for table in reversed(metadata.sorted_tables) if "task_id" in table.c and table is not runs)
    return [table for table in found if not any(key.column is runs.c.id for key in table.foreign_keys)]


def _rules(pile: Pile) -> tuple[Table, Column[Any], ColumnElement[bool]]:
    """The table, its rows' time, and which of them may go."""
    table = metadata.tables[pile]
    is_over = {
        "notices": notices.c.dismissed_at.is_not(None)
        | notices.c.kind.not_in([*STAY_UNTIL_DECIDED, NoticeKind.ATTENTION]),
        "deliveries": deliveries.c.status != DeliveryStatus.PENDING,
        "proposals": proposals.c.status != Standing.OPEN,
        "changes": changes.c.action != SPENT,
    }[pile]
    # The last row stays, or its number would be given out again, and those who follow the store would miss a row.
    is_followed = table.c.seq < select(func.max(table.alias().c.seq)).scalar_subquery()
    is_of_deleted = exists().where(tasks.c.id == table.c.task_id, tasks.c.state == State.DELETED)
    return table, table.c.at if table is changes else table.c.created_at, is_over & is_followed & ~is_of_deleted
