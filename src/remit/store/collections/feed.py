"""What has been added since a reader last looked, found by order of arrival. Nothing is written for its sake."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Select, bindparam, func, select

from remit.model.notices import Change, Notice
from remit.model.outcome import Status
from remit.model.run import Run
from remit.store.collections.base import AnyRow, Repository, unindexed
from remit.store.collections.inbox_audit import CHANGES, NOTICES
from remit.store.collections.runs import IS_LIVE, RUNS, run_from
from remit.store.schema import changes, notices, runs, tasks

_ENDS = select(*(select(func.coalesce(func.max(each.c.seq), 0)).scalar_subquery() for each in (runs, notices, changes)))
# Adding to a column keeps its index out of the plan: these must not go through all that an owner has.
_IS_OWNERS = unindexed(runs.c.owner) == bindparam("owner")
_STATUSES = select(runs.c.seq, runs.c.status).where(_IS_OWNERS)
_LIVE = _STATUSES.where(IS_LIVE)
_STATUSES_AT = _STATUSES.where(runs.c.seq.in_(bindparam("keys")))
_RUNS_AT = RUNS.add_columns(runs.c.seq).where(runs.c.seq.in_(bindparam("keys")))


def _after(wanted: Select[*tuple[Any, ...]], seq: Any) -> Select[*tuple[Any, ...]]:
    return wanted.add_columns(seq).where(seq > bindparam("after")).order_by(seq).limit(bindparam("limit"))


_RUNS_AFTER = _after(RUNS.where(runs.c.owner == bindparam("owner")), runs.c.seq)
_NOTICES_AFTER = _after(NOTICES.where(unindexed(tasks.c.owner) == bindparam("owner")), notices.c.seq)
_CHANGES_AFTER = _after(CHANGES.where(changes.c.owner == bindparam("owner")), changes.c.seq)


class Arrivals(Repository):
    """Each map is by number of arrival."""

    def ends(self) -> tuple[int, int, int]:
        """The numbers of the last run, notice and change, whoever's they are."""
        last_run, last_notice, last_change = self._rows(_ENDS)[0]
        return last_run, last_notice, last_change

    def live(self, owner: str) -> dict[int, Status]:
        return dict(sorted((row.seq, row.status) for row in self._rows(_LIVE, owner=owner)))

    def statuses(self, owner: str, numbers: Collection[int]) -> dict[int, Status]:
        return {row.seq: row.status for row in self._rows_for(_STATUSES_AT, numbers, owner=owner)}

    def runs_at(self, numbers: Collection[int]) -> dict[int, Run]:
        return {row.seq: run_from(row) for row in self._rows_for(_RUNS_AT, numbers)}

    def runs(self, owner: str, after: int, limit: int) -> dict[int, Run]:
        return {row.seq: run_from(row) for row in self._rows(_RUNS_AFTER, owner=owner, after=after, limit=limit)}

    def notices(self, owner: str, after: int, limit: int) -> dict[int, Notice]:
        rows = self._rows(_NOTICES_AFTER, owner=owner, after=after, limit=limit)
        return {row.seq: Notice(**_fields(row)) for row in rows}

    def changes(self, owner: str, after: int, limit: int) -> dict[int, Change]:
        rows = self._rows(_CHANGES_AFTER, owner=owner, after=after, limit=limit)
        return {row.seq: Change(**_fields(row)) for row in rows}


def _fields(row: AnyRow) -> dict[str, Any]:
    return {name: value for name, value in row._asdict().items() if name != "seq"}
