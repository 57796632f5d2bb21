"""Queries on proposals: changes to tasks, asked for by a model or learned, that a person must decide."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import bindparam, func, insert, select, update

from remit.model.proposal import Action, ProposedChange, Standing
from remit.store.collections.base import AnyRow, Queries, has_prefix
from remit.store.schema import proposals, tasks

_PROPOSALS = select(*(column for column in proposals.c if column.name != "seq"), tasks.c.name.label("task")).join(tasks)
_IS_OPEN = proposals.c.status == Standing.OPEN
_EXPIRED = _PROPOSALS.where(_IS_OPEN, proposals.c.expires_at <= bindparam("now")).limit(bindparam("limit"))
_CLOSE = update(proposals).where(proposals.c.id == bindparam("proposal"))


class ProposalQueries(Queries):
    def add(self, new: ProposedChange) -> None:
        self._write(insert(proposals), [vars(new) | {"notes": list(new.notes) or None}])

    def list_by_prefix(self, owner: str, prefix: str, limit: int) -> list[ProposedChange]:
        query = _PROPOSALS.where(tasks.c.owner == owner, has_prefix(proposals.c.id, prefix))
        return list(map(_proposal_from_row, self._rows(query.limit(limit))))

    def list_open_for_owner(self, owner: str, now: datetime) -> list[ProposedChange]:
        """Return the owner's proposals that are undecided and have not expired, newest first."""
        query = _PROPOSALS.where(tasks.c.owner == owner, _IS_OPEN, proposals.c.expires_at > now)
        return list(map(_proposal_from_row, self._rows(query.order_by(proposals.c.seq.desc()))))

    def find_for_run(self, task_id: str, run_id: str) -> ProposedChange | None:
        """Return the proposal that was learned from this run, whatever has become of it."""
        query = _PROPOSALS.where(proposals.c.task_id == task_id, proposals.c.run_id == run_id)
        return next(map(_proposal_from_row, self._rows(query)), None)

    def find_open_learned(self, task_id: str) -> ProposedChange | None:
        """Return the task's undecided proposal of learned permissions. It has at most one."""
        return next((each for each in self.list_open_for_task(task_id) if each.action is Action.CONFINE), None)

    def find_allowed_learned(self, task_id: str, revision: int) -> ProposedChange | None:
        """Return the proposal that was learned from this revision of a task, and became the next one."""
        is_allowed = (proposals.c.action == Action.CONFINE, proposals.c.status == Standing.ALLOWED)
        query = _PROPOSALS.where(proposals.c.task_id == task_id, proposals.c.revision == revision, *is_allowed)
        return next(map(_proposal_from_row, self._rows(query)), None)

    def count_open(self, owner: str, now: datetime) -> int:
        """Count the owner's open proposals that models have made."""
        count = select(func.count()).select_from(proposals.join(tasks)).where(proposals.c.run_id.is_(None))
        return int(self._rows(count.where(tasks.c.owner == owner, _IS_OPEN, proposals.c.expires_at > now))[0][0])

    def list_open_for_task(self, task_id: str) -> list[ProposedChange]:
        """Return the task's undecided proposals, including those that have expired and are not yet closed."""
        return list(map(_proposal_from_row, self._rows(_PROPOSALS.where(proposals.c.task_id == task_id, _IS_OPEN))))

    def list_expired(self, now: datetime, limit: int) -> list[ProposedChange]:
        return list(map(_proposal_from_row, self._rows(_EXPIRED, now=now, limit=limit)))

    def close(self, ids: Sequence[str], status: Standing, now: datetime, actor: str) -> None:
        decision = {"status": status, "decided_at": now, "decided_by": actor}
        self._write(_CLOSE, [{"proposal": proposal_id, **decision} for proposal_id in ids])


def _proposal_from_row(row: AnyRow) -> ProposedChange:
    stored = ProposedChange(**row._asdict())
    return replace(stored, action=Action(row.action), status=Standing(row.status), notes=tuple(row.notes or ()))
