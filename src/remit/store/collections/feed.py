"""Queries for the live feed: the runs, notices and changes added since a reader last looked.

Rows are found by `seq`, their order of arrival, so nothing extra is written for the feed's sake.
"""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Select, bindparam, func, select

from remit.model.notices import AuditEntry, Notice
from remit.model.outcome import Status
from remit.model.run import Run
from remit.store.collections.base import AnyRow, Queries, unindexed
from remit.store.collections.inbox_audit import CHANGES, NOTICES, notice_from_row
from remit.store.collections.runs import IS_LIVE, RUNS, run_from_row
from remit.store.schema import changes, notices, runs

_LAST_SEQS = select(
    *(select(func.coalesce(func.max(table.c.seq), 0)).scalar_subquery() for table in (runs, notices, changes))
)
# The index by owner is kept out of the plan, so that these do not scan all of an owner's runs.
_IS_OWNED = unindexed(runs.c.owner) == bindparam("owner")
_STATUSES = select(runs.c.seq, runs.c.status).where(_IS_OWNED)
_LIVE = _STATUSES.where(IS_LIVE)
_STATUSES_BY_SEQ = _STATUSES.where(runs.c.seq.in_(bindparam("keys")))
_RUNS_BY_SEQ = RUNS.add_columns(runs.c.seq).where(runs.c.seq.in_(bindparam("keys")))


def _select_after(query: Select[*tuple[Any, ...]], seq: Any) -> Select[*tuple[Any, ...]]:
    return query.add_columns(seq).where(seq > bindparam("after")).order_by(seq).limit(bindparam("limit"))


_RUNS_AFTER = _select_after(RUNS.where(runs.c.owner == bindparam("owner")), runs.c.seq)
_NOTICES_AFTER = _select_after(NOTICES.where(notices.c.owner == bindparam("owner")), notices.c.seq)
_CHANGES_AFTER = _select_after(CHANGES.where(changes.c.owner == bindparam("owner")), changes.c.seq)


class FeedQueries(Queries):
    """Reads rows by order of arrival. Each dictionary that it returns is keyed by `seq`."""

    def get_last_seqs(self) -> tuple[int, int, int]:
        """Return the `seq` of the last run, notice and change, whoever owns them."""
        last_run, last_notice, last_change = self._rows(_LAST_SEQS)[0]
        return last_run, last_notice, last_change

    def get_live_statuses(self, owner: str) -> dict[int, Status]:
        return dict(sorted((row.seq, row.status) for row in self._rows(_LIVE, owner=owner)))

    def get_statuses(self, owner: str, seqs: Collection[int]) -> dict[int, Status]:
        return {row.seq: row.status for row in self._rows_for_keys(_STATUSES_BY_SEQ, seqs, owner=owner)}

    def get_runs(self, seqs: Collection[int]) -> dict[int, Run]:
        return {row.seq: run_from_row(row) for row in self._rows_for_keys(_RUNS_BY_SEQ, seqs)}

    def get_runs_after(self, owner: str, after: int, limit: int) -> dict[int, Run]:
        return {row.seq: run_from_row(row) for row in self._rows(_RUNS_AFTER, owner=owner, after=after, limit=limit)}

    def get_notices_after(self, owner: str, after: int, limit: int) -> dict[int, Notice]:
        rows = self._rows(_NOTICES_AFTER, owner=owner, after=after, limit=limit)
        return {row.seq: notice_from_row(_without_seq(row)) for row in rows}

    def get_changes_after(self, owner: str, after: int, limit: int) -> dict[int, AuditEntry]:
        rows = self._rows(_CHANGES_AFTER, owner=owner, after=after, limit=limit)
        return {row.seq: AuditEntry(**_without_seq(row)) for row in rows}


def _without_seq(row: AnyRow) -> dict[str, Any]:
    return {name: value for name, value in row._asdict().items() if name != "seq"}
