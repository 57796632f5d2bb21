"""Queries on webhooks: each task's encrypted signing secret, and the events that the task has received."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta

from sqlalchemy import bindparam, delete, false, func, insert, select, true, update

from remit.model.github.filters import GitHubEvent
from remit.model.run import Run
from remit.model.secrets.secret import Secret
from remit.model.task import Task
from remit.store.collections.base import Queries, is_within_a_day
from remit.store.schema import events, hooks, runs

_SAME_TIME = timedelta(seconds=30)
"""How far the time in a webhook's payload may be from the time that GitHub lists for the same event."""
_IS_KEPT = (events.c.task_id == bindparam("task")) & (events.c.is_kept == true())
_KEPT_TOTALS = select(func.count(), func.coalesce(func.sum(events.c.bytes), 0)).where(_IS_KEPT)
_REMOVABLE = (
    select(events.c.run_id, events.c.bytes)
    .join(runs, runs.c.id == events.c.run_id)
    .where(_IS_KEPT, runs.c.finished_at.is_not(None))
    .order_by(events.c.seq)
)
_MARK_REMOVED = update(events).where(events.c.run_id == bindparam("run")).values(is_kept=false())


class WebhookSecretQueries(Queries):
    def get_for_task(self, task: Task) -> Secret | None:
        rows = self._rows(select(*hooks.c["sealed", "set_by", "set_at"]).where(hooks.c.task_id == task.id))
        return Secret(task.owner, self.secret_name_for(task), *rows[0]) if rows else None

    def get_task_ids(self) -> set[str]:
        """Return the ids of the tasks that have a secret."""
        return {row.task_id for row in self._rows(select(hooks.c.task_id))}

    def put(self, task: Task, sealed: str, set_by: str, now: datetime) -> None:
        self._connection.execute(delete(hooks).where(hooks.c.task_id == task.id))
        self._write(insert(hooks), [{"task_id": task.id, "sealed": sealed, "set_by": set_by, "set_at": now}])

    @staticmethod
    def secret_name_for(task: Task) -> str:
        """Return the name under which the task's secret is sealed. No owner's secret can have such a name."""
        return f"hook:{task.id}"


class EventQueries(Queries):
    """Records received events. An event's body is stored with its run's files."""

    def add(self, run: Run, name: str, size: int, event: GitHubEvent | None = None) -> None:
        row = {"run_id": run.id, "task_id": run.task_id, "name": name, "bytes": size, "received_at": run.created_at}
        known_by = {"identity": event and event.identity, "happened_at": event and event.happened_at}
        self._write(insert(events), [row | known_by | {"is_kept": run.status.is_live}])

    def list_runs_of(self, task_id: str, identity: str, happened_at: datetime | None) -> list[str]:
        """Return the ids of the task's runs for one event on GitHub."""
        query = select(events.c.run_id).where(events.c.task_id == task_id, events.c.identity == identity)
        if happened_at:
            query = query.where(events.c.happened_at.between(happened_at - _SAME_TIME, happened_at + _SAME_TIME))
        return [row.run_id for row in self._rows(query)]

    def count_in_last_day(self, task_id: str, now: datetime) -> tuple[int, datetime]:
        """Return how many events the task has had in the last day, and when the first came (`now` if none)."""
        recent = is_within_a_day(events.c.received_at, now)
        totals = select(func.count(), func.min(events.c.received_at)).where(events.c.task_id == task_id, recent)
        count, first = self._rows(totals)[0]
        return count, first or now

    def count_kept_bodies(self, task_id: str) -> tuple[int, int]:
        """Return how many of the task's events still have their body, and the bytes of those bodies."""
        count, size = self._rows(_KEPT_TOTALS, task=task_id)[0]
        return count, size

    def iter_removable_bodies(self, task_id: str) -> Iterator[tuple[str, int]]:
        """Yield the run id and size of each body that is kept for a finished run, oldest first."""
        with self._connection.execute(_REMOVABLE, {"task": task_id}) as rows:
            yield from ((row.run_id, row.bytes) for row in rows)

    def mark_bodies_removed(self, run_ids: Collection[str]) -> None:
        self._write(_MARK_REMOVED, [{"run": run_id} for run_id in run_ids])
