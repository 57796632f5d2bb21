"""What waits for a worker."""

from collections.abc import Collection

from sqlalchemy import bindparam, func, select

from remit.model.outcome import Status
from remit.store.collections.base import Repository, unindexed
from remit.store.schema import runs, tasks, undoings

_LABELS = select(tasks.c.id, tasks.c.runs_on).where(tasks.c.id.in_(bindparam("keys")))
_QUEUED = (
    select(tasks.c.runs_on, func.count())
    .select_from(runs.join(tasks, tasks.c.id == runs.c.task_id))
    .where(runs.c.status == Status.QUEUED, runs.c.reserved_for.is_(None))
    .group_by(tasks.c.runs_on)
)


class Waiting(Repository):
    def labels_of(self, task_ids: Collection[str]) -> dict[str, str | None]:
        return {row.id: row.runs_on for row in self._rows_for(_LABELS, task_ids)}

    def undoings(self) -> list[str]:
        return [row.id for row in self._rows(select(undoings.c.id))]

    def by_label(self, owner: str | None) -> dict[str | None, int]:
        """The queued runs that are open to any worker. An owner of None means everyone."""
        wanted = _QUEUED.where(unindexed(runs.c.owner) == owner) if owner else _QUEUED
        return {row[0]: row[1] for row in self._rows(wanted)}
