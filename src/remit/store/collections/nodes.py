"""The limits that each node's config sets on all runs. The strictest hold, wherever a run starts."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import delete, insert, select

from remit.model.gate import DAY
from remit.store.collections.base import Repository
from remit.store.schema import nodes


class Stated(NamedTuple):
    pools: Mapping[str, int]
    day_budget: float | None


class Nodes(Repository):
    """A node counts for a day after it was last seen, so that no limit is lifted by a restart or an outage."""

    def put(self, node: str, stated: Stated, now: datetime) -> None:
        self._connection.execute(delete(nodes).where((nodes.c.id == node) | (nodes.c.seen_at < now - DAY)))
        if stated.pools or stated.day_budget:
            self._write(insert(nodes), [{"id": node, "seen_at": now, **stated._asdict()}])

    def stated(self, now: datetime) -> list[Stated]:
        recent = select(*nodes.c[Stated._fields]).where(nodes.c.seen_at >= now - DAY)
        return [Stated(*row) for row in self._rows(recent)]
