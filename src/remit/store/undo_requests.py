"""Queries on requests to undo a run in a shared store. Each is a job for the node that has the run's files."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from remit.model.ids import new_id
from remit.store.collections.base import Queries
from remit.store.job_sync import queue_for
from remit.store.schema import undoings

if TYPE_CHECKING:
    from remit.store.jobs import JobQueue

UNDO_TIMEOUT_SECONDS = 120
"""How long the requester waits for an answer.

A requester that was killed cannot withdraw its request, so after this time the request lapses by itself.
"""


class UndoRequest(NamedTuple):
    """A request that a node undo a run, or only say what undoing it would do."""

    id: str
    run_id: str
    actor: str | None
    """Who asked for the undo, or None if only the plan is wanted."""


class UndoRequestQueries(Queries):
    def __init__(self, connection: Connection, jobs: Callable[[], "JobQueue"]) -> None:
        super().__init__(connection)
        self._jobs = jobs

    def add(self, node: str, run_id: str, actor: str | None) -> str:
        """Queue a request for `node`, and return the request's id."""
        [job_id] = self._jobs().enqueue([(queue_for(node=node), request_id := new_id(), 0)])
        self._write(insert(undoings), [{"id": request_id, "run_id": run_id, "actor": actor, "job_id": job_id}])
        return request_id

    def take_for_node(self, node: str, heartbeat_id: int) -> list[UndoRequest]:
        """Take the node's waiting requests, and drop those that have lapsed.

        Their jobs end here, so that none is carried out again, long after, by a worker that comes back.
        """
        requests = []
        while job := self._jobs().fetch_job([queue_for(node=node)], heartbeat_id):
            if self._jobs().get_job_age(job.id) > UNDO_TIMEOUT_SECONDS:
                self._connection.execute(delete(undoings).where(undoings.c.id == job.subject))
            self._jobs().finish_job(job.id)
            query = select(*undoings.c[UndoRequest._fields]).where(undoings.c.id == job.subject)
            requests += [UndoRequest(*row) for row in self._rows(query)]
        return requests

    def list_ids(self) -> list[str]:
        return [row.id for row in self._rows(select(undoings.c.id))]

    def set_answer(self, request_id: str, answer: dict[str, Any]) -> None:
        self._connection.execute(update(undoings).where(undoings.c.id == request_id).values(answer=answer))

    def get_answer(self, request_id: str) -> dict[str, Any] | None:
        return next((row.answer for row in self._rows(select(undoings).where(undoings.c.id == request_id))), None)

    def remove(self, request_id: str) -> bool:
        """Delete a request. Returns whether it was withdrawn before any worker had taken it."""
        removed = self._rows(delete(undoings).where(undoings.c.id == request_id).returning(undoings.c.job_id))
        return any(self._jobs().cancel_job(row.job_id) for row in removed)
