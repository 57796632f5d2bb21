"""Queries on starts: the attempts that count towards daily caps and budgets, each with its cost."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import delete, func, insert, select, update

from remit.store.collections.base import Queries, is_within_a_day, unindexed
from remit.store.schema import starts, tasks


class StartQueries(Queries):
    def add(self, lease: str, task_id: str, now: datetime, reserved: float) -> None:
        """Record a start. Until it ends, its cost is `reserved`, the most that it may spend."""
        self._write(insert(starts), [{"lease": lease, "task_id": task_id, "at": now, "cost": reserved}])

    def set_cost(self, lease: str, cost: float) -> None:
        """Replace the amount reserved for an attempt with what it really cost."""
        self._connection.execute(update(starts).where(starts.c.lease == lease).values(cost=cost))

    def remove(self, lease: str) -> None:
        self._connection.execute(delete(starts).where(starts.c.lease == lease))

    def get_day_totals(self, task_id: str, now: datetime) -> tuple[int, float]:
        """Return how many starts the task has had in the last day, and their total cost."""
        totals = select(func.count(), func.sum(starts.c.cost)).where(
            starts.c.task_id == task_id, is_within_a_day(starts.c.at, now)
        )
        count, cost = self._rows(totals)[0]
        return count, cost or 0.0

    def get_oldest_time(self, task_id: str | None, now: datetime) -> datetime | None:
        """Return the time of the oldest start in the last day: of one task, or else of any."""
        query = select(starts.c.at).where(
            is_within_a_day(starts.c.at, now), *([starts.c.task_id == task_id] if task_id else [])
        )
        return next((row.at for row in self._rows(query.order_by(starts.c.at).limit(1))), None)

    def sum_costs_by_task(
        self, owner: str, since: datetime, until: datetime, except_leases: Collection[str]
    ) -> dict[str, float]:
        """Return what each of the owner's tasks spent from `since` to `until`, apart from `except_leases`."""
        query = (
            select(starts.c.task_id, func.sum(starts.c.cost))
            .join(tasks)
            .where(starts.c.at >= since, starts.c.at < until, starts.c.cost > 0, starts.c.lease.not_in(except_leases))
            .where(unindexed(tasks.c.owner) == owner)
        )
        return {row[0]: row[1] for row in self._rows(query.group_by(starts.c.task_id))}

    def sum_day_cost(self, now: datetime) -> float:
        """Return what all tasks together have spent or reserved in the last day."""
        return float(self._rows(select(func.sum(starts.c.cost)).where(is_within_a_day(starts.c.at, now)))[0][0] or 0.0)
