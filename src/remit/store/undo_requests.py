"""Requests to undo a run, each a job for the node that has its files, and their answers."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from remit.model.ids import new_id
from remit.store.collections.base import Repository
from remit.store.job_sync import queue_for
from remit.store.schema import undoings

if TYPE_CHECKING:
    from remit.store.jobs import Jobs

PATIENCE_SECONDS = 120
"""How long its asker waits. One that was killed cannot withdraw its request, so after this that lapses by itself."""


class UndoRequest(NamedTuple):
    id: str
    run_id: str
    actor: str | None
    """None if only the plan is wanted."""


class Undoings(Repository):
    def __init__(self, connection: Connection, jobs: Callable[[], "Jobs"]) -> None:
        super().__init__(connection)
        self._jobs = jobs

    def ask(self, node: str, run_id: str, actor: str | None) -> str:
        [job_id] = self._jobs().enqueue([(queue_for(node=node), wish_id := new_id(), 0)])
        self._write(insert(undoings), [{"id": wish_id, "run_id": run_id, "actor": actor, "job_id": job_id}])
        return wish_id

    def take(self, node: str, heartbeat_id: int) -> list[UndoRequest]:
        """Their jobs end here, so that none is carried out again, long after, by a worker that comes back."""
        wishes = []
        while job := self._jobs().take([queue_for(node=node)], heartbeat_id):
            if self._jobs().age(job.id) > PATIENCE_SECONDS:
                self._connection.execute(delete(undoings).where(undoings.c.id == job.subject))
            self._jobs().finish(job.id)
            wanted = select(*undoings.c[UndoRequest._fields]).where(undoings.c.id == job.subject)
            wishes += [UndoRequest(*row) for row in self._rows(wanted)]
        return wishes

    def answer(self, wish_id: str, answer: dict[str, Any]) -> None:
        self._connection.execute(update(undoings).where(undoings.c.id == wish_id).values(answer=answer))

    def answer_to(self, wish_id: str) -> dict[str, Any] | None:
        return next((row.answer for row in self._rows(select(undoings).where(undoings.c.id == wish_id))), None)

    def close(self, wish_id: str) -> bool:
        """Whether it was withdrawn before any worker had taken it."""
        closed = self._rows(delete(undoings).where(undoings.c.id == wish_id).returning(undoings.c.job_id))
        return any(self._jobs().withdraw(row.job_id) for row in closed)
