"""Queries on the state of the tasks that poll GitHub."""

from collections.abc import Collection
from datetime import datetime, timedelta

from sqlalchemy import bindparam, delete, insert, select, update

from remit.model.github.poll import Poll
from remit.model.task import State
from remit.store.collections.base import AnyRow, Queries
from remit.store.collections.message_steps import add_steps, restore_steps
from remit.store.schema import polls, tasks

_LONGEST_WAIT = timedelta(days=1, minutes=1)
"""A poll that is due later than this was planned before the clock was set back."""
# Not a join, for which SQLite may read every task.
_IS_ENABLED = select(tasks.c.state).where(tasks.c.id == polls.c.task_id).scalar_subquery() == State.ENABLED
_IS_DUE = (polls.c.due_at <= bindparam("by")) | (polls.c.due_at > bindparam("too_late"))
_DUE = select(polls.c.due_at, polls.c.task_id).where(_IS_DUE, _IS_ENABLED)  # ORDER BY would read the whole index
_IS_OF_TASK = polls.c.task_id == bindparam("task")


class PollQueries(Queries):
    def get(self, task_id: str) -> Poll | None:
        return next(map(_poll_from_row, self._rows(select(polls).where(_IS_OF_TASK), task=task_id)), None)

    def list_of_enabled_tasks(self) -> list[Poll]:
        return list(map(_poll_from_row, self._rows(select(polls).where(_IS_ENABLED))))

    def list_due(self, by: datetime) -> list[str]:
        """Return the ids of the enabled tasks whose poll is due by then, the longest overdue first."""
        return [task_id for _, task_id in sorted(self._rows(_DUE, by=by, too_late=by + _LONGEST_WAIT))]

    def is_due(self, task_id: str, by: datetime) -> bool:
        return bool(self._rows(_DUE.where(_IS_OF_TASK), task=task_id, by=by, too_late=by + _LONGEST_WAIT))

    def start(self, task_id: str, now: datetime) -> None:
        """Have a task poll for what happens from now on, unless it polls already."""
        if not self._rows(select(polls.c.task_id).where(_IS_OF_TASK), task=task_id):
            self._write(insert(polls), [{"task_id": task_id, "since": now, "due_at": now}])

    def save(self, poll: Poll) -> None:
        self._write(update(polls).where(_IS_OF_TASK), [add_steps(vars(poll), "error") | {"task": poll.task_id}])

    def postpone(self, task_id: str, until: datetime) -> None:
        self._write(update(polls).where(_IS_OF_TASK), [{"task": task_id, "due_at": until}])

    def stop(self, task_ids: Collection[str]) -> None:
        self._write(delete(polls).where(_IS_OF_TASK), [{"task": task_id} for task_id in task_ids])

    def restart_all(self, now: datetime) -> None:
        """Have every task that polls pass over all that has happened until now."""
        self._connection.execute(update(polls).values(since=now, due_at=now, position=None, polled_at=None))


def _poll_from_row(row: AnyRow) -> Poll:
    return Poll(**restore_steps(row._asdict(), "error"))
