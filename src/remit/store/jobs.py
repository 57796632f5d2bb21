"""Procrastinate's jobs and heartbeats, on a connection of ours, so that they commit together with the runs.

Its own worker is not used: that stops its heartbeat while it drains, and exits when the database restarts.
"""

from collections.abc import Coroutine, Iterable, Sequence
from typing import Any, LiteralString, NamedTuple, TypeVar

from procrastinate import SyncPsycopgConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager, get_channel_for_queues

from remit.model.worker import LONGEST_LEASE_SECONDS
from remit.store.postgres import Driver

T = TypeVar("T")
_TASK = "remit"


class Taken(NamedTuple):
    id: int
    subject: str
    """The id that it carries."""


class Jobs:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._manager = JobManager(_OnConnection(driver))

    def enqueue(self, wanted: Sequence[tuple[str, str, int]]) -> list[int]:
        """Each is a queue, the id for the job to carry, and its priority."""
        jobs = [
            Job(queue=queue, lock=None, queueing_lock=None, task_name=_TASK, task_kwargs={"id": id_}, priority=priority)
            for queue, id_, priority in wanted
        ]
        return [job.id or 0 for job in self._manager.batch_defer_jobs(jobs)] if jobs else []

    def take(self, queues: Sequence[str], heartbeat_id: int) -> Taken | None:
        job = _result_of(self._manager.fetch_job(list(queues), heartbeat_id))
        return _taken(job) if job else None

    def finish(self, job_id: int) -> None:
        _result_of(self._manager.finish_job_by_id_async(job_id, Status.SUCCEEDED, delete_job=True))

    def withdraw(self, job_id: int) -> bool:
        """False if a worker has taken it."""
        return self._manager.cancel_job_by_id(job_id, delete_job=True, connection=self._driver)

    def age(self, job_id: int) -> float:
        """Seconds since it was queued, by the database's clock."""
        age = "SELECT extract(epoch FROM clock_timestamp() - min(at)) FROM procrastinate_events WHERE job_id = %s"
        [(seconds,)] = self._driver.execute(age, [job_id])
        return float(seconds)

    def stalled(self) -> list[Taken]:
        """Those of workers that have been struck off, or are silent past any lease."""
        found = _result_of(self._manager.get_stalled_jobs(seconds_since_heartbeat=LONGEST_LEASE_SECONDS))
        return list(map(_taken, found))

    def are_waiting(self, queues: Sequence[str]) -> bool:
        waiting = "SELECT FROM procrastinate_jobs WHERE status = 'todo' AND queue_name = ANY(%s) LIMIT 1"
        return self._driver.execute(waiting, [list(queues)]).rowcount > 0

    def register(self) -> int:
        return _result_of(self._manager.register_worker())

    def unregister(self, heartbeat_id: int) -> None:
        _result_of(self._manager.unregister_worker(heartbeat_id))

    def beat(self, heartbeat_id: int) -> bool:
        """False if the worker has been struck off."""
        _result_of(self._manager.update_heartbeat(heartbeat_id))
        return self._driver.execute("SELECT FROM procrastinate_workers WHERE id = %s", [heartbeat_id]).rowcount > 0


def channels_of(queues: Iterable[str]) -> list[str]:
    return list(get_channel_for_queues(queues))


def _taken(job: Job) -> Taken:
    return Taken(job.id or 0, str(job.task_kwargs.get("id")))


class _OnConnection(SyncPsycopgConnector):
    """Much of the manager is offered only as coroutines. On this connector none of them ever suspends."""

    def __init__(self, driver: Driver) -> None:
        super().__init__()
        self._driver = driver

    def execute_query_all(self, query: LiteralString, **arguments: Any) -> list[dict[str, Any]]:
        return self.execute_query_all_with_connection(self._driver, query, **arguments)

    def execute_query_all_with_connection(
        self, connection: Any, query: LiteralString, **arguments: Any
    ) -> list[dict[str, Any]]:
        try:
            return super().execute_query_all_with_connection(connection, query, **arguments)
        except ConnectorException as error:
            raise error.__cause__ or error from None

    def execute_query_one_with_connection(
        self, connection: Any, query: LiteralString, **arguments: Any
    ) -> dict[str, Any]:
        return self.execute_query_all_with_connection(connection, query, **arguments)[0]

    async def execute_query_async(self, query: LiteralString, **arguments: Any) -> None:
        self.execute_query_all(query, **arguments)

    async def execute_query_one_async(self, query: LiteralString, **arguments: Any) -> dict[str, Any]:
        return self.execute_query_all(query, **arguments)[0]

    async def execute_query_all_async(self, query: LiteralString, **arguments: Any) -> list[dict[str, Any]]:
        return self.execute_query_all(query, **arguments)


def _result_of(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    raise AssertionError("Procrastinate suspended on a connector that never does.")
