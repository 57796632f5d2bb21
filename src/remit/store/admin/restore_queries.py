"""Queries that compare a restored store with the one that it replaces, and carry records over."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import delete, exists, insert, select

from remit.model.notices import AuditEntry
from remit.model.run import Trigger
from remit.store.collections.base import Queries, is_within_a_day
from remit.store.collections.inbox_audit import CHANGES
from remit.store.collections.spent_slots import HISTORY_CUT
from remit.store.schema import changes, grants, hooks, runs, starts
from remit.store.transaction import Transaction


class KeyedRun(NamedTuple):
    """A run that was fired with a key, which must still stop a repeat after the restore."""

    task_id: str
    key: str
    trigger: Trigger
    origin: str
    created_at: datetime


class RestoreQueries(Queries):
    """Queries on either the old store or the restored one."""

    @classmethod
    def within(cls, tx: Transaction) -> "RestoreQueries":
        return cls(tx._connection)

    def get_first_change(self) -> AuditEntry | None:
        return next(
            iter(self._list_changes(CHANGES.where(changes.c.action != HISTORY_CUT).order_by(changes.c.seq).limit(1))),
            None,
        )

    def get_last_change(self) -> AuditEntry | None:
        # A dump of an older format is migrated before `remit resettle`, and that entry is no part of its past.
        latest = (
            CHANGES.where(changes.c.action.not_in([HISTORY_CUT, "migrated"])).order_by(changes.c.seq.desc()).limit(1)
        )
        return next(iter(self._list_changes(latest)), None)

    def has_change(self, change: AuditEntry) -> bool:
        same = (changes.c.at == change.at, changes.c.action == change.action, changes.c.actor == change.actor)
        return bool(self._rows(select(exists().where(*same)))[0][0])

    def list_changes(self, action: str) -> list[AuditEntry]:
        """Return the audit trail's entries that have this action."""
        return self._list_changes(CHANGES.where(changes.c.action == action))

    def get_revoked_grant_ids(self) -> set[str]:
        return {row.id for row in self._rows(select(grants.c.id).where(grants.c.revoked_at.is_not(None)))}

    def list_recent_starts(self, now: datetime) -> list[dict[str, Any]]:
        """Return the rows of `starts` that still count towards daily caps and budgets."""
        return [row._asdict() for row in self._rows(select(starts).where(is_within_a_day(starts.c.at, now)))]

    def add_starts(self, old_starts: Sequence[dict[str, Any]], task_ids: Collection[str], now: datetime) -> None:
        """Insert those of the old store's starts that belong to `task_ids` and are not here already."""
        known = {start["lease"] for start in self.list_recent_starts(now)}
        self._write(
            insert(starts), [row for row in old_starts if row["task_id"] in task_ids and row["lease"] not in known]
        )

    def list_keyed_runs(self, since: datetime) -> list[KeyedRun]:
        """Return the runs that an event or a caller fired with a key, and that started."""
        query = select(*runs.c[KeyedRun._fields]).where(
            runs.c.key.is_not(None), runs.c.parent.is_(None), runs.c.attempts > 0, runs.c.created_at >= since
        )
        return [KeyedRun(*row) for row in self._rows(query.order_by(runs.c.seq))]

    def remove_webhook_secret(self, task_id: str) -> None:
        self._connection.execute(delete(hooks).where(hooks.c.task_id == task_id))

    def _list_changes(self, query: Any) -> list[AuditEntry]:
        return [AuditEntry(**row._asdict()) for row in self._rows(query)]
