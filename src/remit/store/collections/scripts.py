"""Queries on the scripts that tasks were approved with, and on the tasks that could have changed one."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import bindparam, delete, insert, or_, select, update

from remit.file_times import CLOCK_TICK
from remit.model.task import State
from remit.store.collections.base import Queries
from remit.store.schema import attempts, grants, runs, task_scripts, tasks

_TICK = timedelta(seconds=CLOCK_TICK)
_IS_OF_TASK = task_scripts.c.task_id == bindparam("task")
_HAVE_SCRIPTS = select(task_scripts.c.task_id).where(task_scripts.c.task_id.in_(bindparam("keys")))
_WRITING_GRANTS = (
    select(*tasks.c["id", "name", "owner", "state"], tasks.c.grant_id.label("current"))
    .add_columns(grants.c.id.label("grant"), grants.c.authority, grants.c.expires_at)
    .join(grants, grants.c.task_id == tasks.c.id)
    .where(grants.c.authority.contains('"write": ["'))
    .order_by(grants.c.seq.desc())
)


class ScriptAlerts(NamedTuple):
    """What has come of the changes to a task's scripts since they were approved."""

    noticed: Sequence[str] = ()
    """The identities of the latest changes that were let through, and that its owner has been told of."""
    needs_review: bool = False
    """Whether a change has stopped the task."""


class WritingGrant(NamedTuple):
    """A grant, present or past, that has paths to write."""

    id: str
    task_id: str
    task: str
    owner: str
    paths: list[str]
    user_home: str
    is_live: bool


class ScriptQueries(Queries):
    def get_texts(self, task_id: str) -> dict[str, str]:
        """Return the masked texts of the task's approved scripts, by digest."""
        rows = self._rows(select(task_scripts.c.texts).where(_IS_OF_TASK), task=task_id)
        return dict(rows[0].texts) if rows else {}

    def remove(self, task_ids: Collection[str]) -> list[str]:
        """Forget these tasks' texts and alerts, and return the ids of the tasks that had any."""
        found = [row.task_id for row in self._rows_for_keys(_HAVE_SCRIPTS, task_ids)]
        self._write(delete(task_scripts).where(_IS_OF_TASK), [{"task": task_id} for task_id in found])
        return found

    def add(self, texts_by_task: Mapping[str, Mapping[str, str]]) -> None:
        rows = [{"task_id": task_id, "texts": texts} for task_id, texts in texts_by_task.items()]
        self._write(insert(task_scripts), [row | ScriptAlerts()._asdict() for row in rows])

    def get_alerts(self, task_id: str) -> ScriptAlerts:
        rows = self._rows(select(*task_scripts.c[ScriptAlerts._fields]).where(_IS_OF_TASK), task=task_id)
        return ScriptAlerts(*rows[0]) if rows else ScriptAlerts()

    def save_alerts(self, task_id: str, alerts: ScriptAlerts) -> None:
        if not self._rows(_HAVE_SCRIPTS, keys=[task_id]):
            self.add({task_id: {}})
        self._write(update(task_scripts).where(_IS_OF_TASK), [{"task": task_id, **alerts._asdict()}])

    def list_writing_grants(self, now: datetime) -> Iterator[WritingGrant]:
        """Yield every owner's grants that have paths to write, newest first."""
        for row in self._rows(_WRITING_GRANTS):
            authority = json.loads(row.authority)
            is_current = row.grant == row.current and row.state is not State.DELETED
            is_live = is_current and not (row.expires_at and row.expires_at <= now)
            paths = authority["permissions"].get("write", [])
            yield WritingGrant(row.grant, row.id, row.name, row.owner, paths, authority["user_home"], is_live)

    def has_run_since(self, grant: WritingGrant, since: datetime) -> bool:
        """Whether a run under this grant has been at work at any time since then."""
        is_recent = or_(runs.c.finished_at.is_(None), runs.c.finished_at >= since)
        query = select(runs.c.id).where(
            runs.c.task_id == grant.task_id, runs.c.grant_id == grant.id, runs.c.attempts > 0, is_recent
        )
        return bool(self._rows(query.limit(1)))

    def find_unconfined_at(self, times: Sequence[datetime], except_lease: str | None) -> tuple[str, str] | None:
        """Return the name and the owner of a task that was running unconfined when a file got one of these times."""
        if not times:
            return None
        is_open, started, ended = attempts.c.ended_at.is_(None), attempts.c.started_at, attempts.c.ended_at
        query = (
            select(tasks.c.name, tasks.c.owner)
            .select_from(attempts.join(runs, runs.c.id == attempts.c.run_id))
            .join(tasks, tasks.c.id == runs.c.task_id)
            .join(grants, grants.c.id == runs.c.grant_id)
            .where(or_(*((started <= time + _TICK) & (is_open | (ended >= time)) for time in times)))
            .where(grants.c.authority.contains('"unconfined": true'), attempts.c.lease != (except_lease or ""))
        )
        return next(((row.name, row.owner) for row in self._rows(query.limit(1))), None)
