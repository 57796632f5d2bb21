"""Queries on the queued runs that are ready to start, which read only what is needed to choose among them."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Select, bindparam, exists, func, literal_column, select

from remit.model.outcome import Status
from remit.store.collections.base import Queries
from remit.store.collections.runs import has_status
from remit.store.columns import Likely
from remit.store.prepared import PreparedStatement
from remit.store.schema import offers, runs, tasks

# Not by `has_status`: a database uses a partial index only if it can see that the condition is the index's own.
_IS_QUEUED = runs.c.status == literal_column(f"'{Status.QUEUED}'")
_NOW = bindparam("now", type_=runs.c.start_at.type)
_OTHER = runs.alias()
_HAS_SIBLINGS = exists().where(
    _OTHER.c.task_id == runs.c.task_id, has_status(_OTHER, Status.QUEUED), _OTHER.c.seq != runs.c.seq
)
_COLUMNS = (runs.c.seq, runs.c.id, runs.c.task_id, _HAS_SIBLINGS)
_READY = (
    select(*_COLUMNS)
    .join(tasks, tasks.c.id == runs.c.task_id)
    .where(_IS_QUEUED, runs.c.start_at.is_(None) | (runs.c.start_at <= _NOW))
)
_HAS_A_JOB = ~exists().where(offers.c.run_id == runs.c.id, offers.c.job_id.is_(None))
# Without the hint SQLite reads the whole queue by its status, and passes over the index of queued runs by owner.
_NEXT_OWNER = PreparedStatement(
    select(func.min(runs.c.owner)).where(Likely(_IS_QUEUED), runs.c.owner > bindparam("after"))
)
_NEWEST_SEQ = PreparedStatement(select(func.max(runs.c.seq)))


class ReadyRun(NamedTuple):
    """A queued run that could start now."""

    number: int
    """The run's `seq`: its place in the order of arrival."""
    id: str
    task_id: str
    has_siblings: bool
    """Whether its task has another queued run."""


class ReadyFilter(NamedTuple):
    """Describes the runs that one worker could start now."""

    now: datetime
    reserved_for: str | None
    labels: Collection[str]
    held_tasks: Collection[str]
    full_pools: Collection[str]


class ReadyRunQueries(Queries):
    def list_owners(self) -> list[str]:
        """Return the names of the owners who have a queued run, found with one step in the index for each."""
        names = [""]
        while name := _NEXT_OWNER.rows(self._connection, {"after": names[-1]})[0][0]:
            names.append(name)
        return names[1:]

    def get_newest_seq(self) -> int:
        """Return the `seq` of the newest run of any status."""
        return int(_NEWEST_SEQ.rows(self._connection, {})[0][0])

    def list_oldest(
        self, owner: str, run_filter: ReadyFilter, limit: int, except_tasks: Collection[str]
    ) -> list[ReadyRun]:
        """Return the owner's oldest `limit` runs that pass the filter."""
        values: dict[str, Any] = {"now": run_filter.now, "owner": owner, "limit": limit}
        rows: Sequence[Sequence[Any]]
        if except_tasks or any(run_filter[1:]):
            filtered = _select_matching(run_filter, self._has_jobs).where(runs.c.task_id.not_in(list(except_tasks)))
            rows = self._rows(_limit_to_owner(filtered), **values)
        else:
            rows = _UNFILTERED[self._has_jobs].rows(self._connection, values)
        return [ReadyRun(*row) for row in rows]

    def list_oldest_per_task(self, task_ids: Collection[str], run_filter: ReadyFilter) -> list[ReadyRun]:
        """Return, for each of the tasks, its oldest run that passes the filter."""
        firsts = _select_matching(run_filter, self._has_jobs).where(runs.c.task_id.in_(bindparam("keys")))
        seqs = firsts.with_only_columns(func.min(runs.c.seq)).group_by(runs.c.task_id).correlate(None)
        found = self._rows_for_keys(select(*_COLUMNS).where(runs.c.seq.in_(seqs)), task_ids, now=run_filter.now)
        return [ReadyRun(*row) for row in found]

    @property
    def _has_jobs(self) -> bool:
        """Whether runs have Procrastinate jobs, as they do only in a shared store."""
        return self._connection.dialect.name == "postgresql"


def exclude_blocked(
    queued: Select[*tuple[Any, ...]], held_tasks: Collection[str], full_pools: Collection[str]
) -> Select[*tuple[Any, ...]]:
    """Narrow a query to leave out the runs that would have to wait for these tasks and pools.

    A retry waits only for its pool.
    """
    if held_tasks:
        queued = queued.where(runs.c.task_id.not_in(held_tasks) | (runs.c.attempts > 0))
    if full_pools:
        would_be_skipped = ~tasks.c.queues & (runs.c.attempts == 0)
        queued = queued.where(tasks.c.pool.is_(None) | tasks.c.pool.not_in(full_pools) | would_be_skipped)
    return queued


def _select_matching(run_filter: ReadyFilter, has_jobs: bool) -> Select[*tuple[Any, ...]]:
    has_label = tasks.c.runs_on.is_(None) | tasks.c.runs_on.in_(run_filter.labels)
    ready = _READY.where(runs.c.reserved_for == run_filter.reserved_for, has_label, *[_HAS_A_JOB] * has_jobs)
    return exclude_blocked(ready, run_filter.held_tasks, run_filter.full_pools)


def _limit_to_owner(ready: Select[*tuple[Any, ...]]) -> Select[*tuple[Any, ...]]:
    return ready.where(runs.c.owner == bindparam("owner")).order_by(runs.c.seq).limit(bindparam("limit"))


_OPEN_TO_ALL = _READY.where(runs.c.reserved_for.is_(None), tasks.c.runs_on.is_(None))
_UNFILTERED = {
    False: PreparedStatement(_limit_to_owner(_OPEN_TO_ALL)),
    True: PreparedStatement(_limit_to_owner(_OPEN_TO_ALL.where(_HAS_A_JOB))),
}
"""The prepared query for a filter that restricts nothing, keyed by whether runs have Procrastinate jobs."""
