"""Queries on the limits that each node's config sets on all runs. The strictest apply, wherever a run starts."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import delete, insert, select

from remit.model.rules.gate import DAY
from remit.store.collections.base import Queries
from remit.store.schema import nodes


class NodeLimits(NamedTuple):
    """The pool sizes and the daily budget in one node's config."""

    pools: Mapping[str, int]
    day_budget: float | None


class NodeLimitQueries(Queries):
    """Stores each node's limits.

    A node counts for a day after it was last seen, so that no limit is lifted by a restart or an outage.
    """

    def put(self, node: str, limits: NodeLimits, now: datetime) -> None:
        """Replace this node's limits, and drop those of nodes not seen for a day."""
        self._connection.execute(delete(nodes).where((nodes.c.id == node) | (nodes.c.seen_at < now - DAY)))
        if limits.pools or limits.day_budget:
            self._write(insert(nodes), [{"id": node, "seen_at": now, **limits._asdict()}])

    def list_current(self, now: datetime) -> list[NodeLimits]:
        recent = select(*nodes.c[NodeLimits._fields]).where(nodes.c.seen_at >= now - DAY)
        return [NodeLimits(*row) for row in self._rows(recent)]
