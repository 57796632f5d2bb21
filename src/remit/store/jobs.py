"""Procrastinate's jobs and heartbeats, used on Remit's own connection so that they commit together with the runs.

Procrastinate's own worker is not used: it stops its heartbeat while it drains, and exits when the database restarts.
"""

from collections.abc import Coroutine, Iterable, Sequence
from typing import Any, LiteralString, NamedTuple, TypeVar

from procrastinate import SyncPsycopgConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager, get_channel_for_queues

from remit.model.worker import LONGEST_LEASE_SECONDS
from remit.store.postgres import DriverConnection

T = TypeVar("T")
_TASK_NAME = "remit"


class FetchedJob(NamedTuple):
    """A Procrastinate job that a worker has taken."""

    id: int
    subject: str
    """The id of the run or undo request that the job is for."""


class JobQueue:
    """A synchronous interface to Procrastinate's queue. `heartbeat_id` is a worker's id in Procrastinate."""

    def __init__(self, driver: DriverConnection) -> None:
        self._driver = driver
        self._manager = JobManager(_SingleConnectionConnector(driver))

    def enqueue(self, new: Sequence[tuple[str, str, int]]) -> list[int]:
        """Add a job for each (queue, subject, priority), and return the jobs' ids."""
        jobs = [
            Job(
                queue=queue,
                lock=None,
                queueing_lock=None,
                task_name=_TASK_NAME,
                task_kwargs={"id": subject},
                priority=priority,
            )
            for queue, subject, priority in new
        ]
        return [job.id or 0 for job in self._manager.batch_defer_jobs(jobs)] if jobs else []

    def fetch_job(self, queues: Sequence[str], heartbeat_id: int) -> FetchedJob | None:
        """Take the next job from these queues for a worker, if there is one."""
        job = _run_coroutine(self._manager.fetch_job(list(queues), heartbeat_id))
        return _to_fetched_job(job) if job else None

    def finish_job(self, job_id: int) -> None:
        """Delete a job that was taken."""
        _run_coroutine(self._manager.finish_job_by_id_async(job_id, Status.SUCCEEDED, delete_job=True))

    def cancel_job(self, job_id: int) -> bool:
        """Delete a waiting job. Returns False if a worker has already taken it."""
        return self._manager.cancel_job_by_id(job_id, delete_job=True, connection=self._driver)

    def get_job_age(self, job_id: int) -> float:
        """Return the seconds since the job was queued, by the database's clock."""
        query = "SELECT extract(epoch FROM clock_timestamp() - min(at)) FROM procrastinate_events WHERE job_id = %s"
        [(seconds,)] = self._driver.execute(query, [job_id])
        return float(seconds)

    def get_stalled_jobs(self) -> list[FetchedJob]:
        """Return the jobs of workers that are unregistered, or have had no heartbeat for longer than any lease."""
        found = _run_coroutine(self._manager.get_stalled_jobs(seconds_since_heartbeat=LONGEST_LEASE_SECONDS))
        return list(map(_to_fetched_job, found))

    def has_waiting_jobs(self, queues: Sequence[str]) -> bool:
        waiting = "SELECT FROM procrastinate_jobs WHERE status = 'todo' AND queue_name = ANY(%s) LIMIT 1"
        return self._driver.execute(waiting, [list(queues)]).rowcount > 0

    def register_worker(self) -> int:
        return _run_coroutine(self._manager.register_worker())

    def unregister_worker(self, heartbeat_id: int) -> None:
        _run_coroutine(self._manager.unregister_worker(heartbeat_id))

    def update_heartbeat(self, heartbeat_id: int) -> bool:
        """Renew a worker's heartbeat. Returns False if the worker has been unregistered."""
        _run_coroutine(self._manager.update_heartbeat(heartbeat_id))
        return self._driver.execute("SELECT FROM procrastinate_workers WHERE id = %s", [heartbeat_id]).rowcount > 0


def get_queue_channels(queues: Iterable[str]) -> list[str]:
    """Return the NOTIFY channels on which Procrastinate announces new jobs in these queues."""
    return list(get_channel_for_queues(queues))


def _to_fetched_job(job: Job) -> FetchedJob:
    return FetchedJob(job.id or 0, str(job.task_kwargs.get("id")))


class _SingleConnectionConnector(SyncPsycopgConnector):
    """A Procrastinate connector that runs every query on one given connection.

    Much of the job manager is offered only as coroutines. On this connector none of them ever suspends.
    """

    def __init__(self, driver: DriverConnection) -> None:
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


def _run_coroutine(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends, without an event loop."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    raise AssertionError("Procrastinate suspended on a connector that never does.")
