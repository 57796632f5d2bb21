"""Keeps Procrastinate's jobs in step with the runs, in a shared store.

A run that is ready to start has a job in its queue, and keeps it while an attempt executes the run. A queued run that
must wait for a time, or that the gate has passed over, is "held": it has a row in `offers` but no job, until it is
enqueued again.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from sqlalchemy import Connection, bindparam, column, delete, exists, insert, select, table, update

from remit.model.outcome import Status
from remit.model.run import Run
from remit.store.collections.base import Queries
from remit.store.collections.queue import QueuedRun, QueueQueries
from remit.store.collections.tasks import TaskQueries
from remit.store.schema import offers

if TYPE_CHECKING:
    from remit.store.jobs import FetchedJob, JobQueue

_PRIORITY_EPOCH = datetime(2050, 1, 1, tzinfo=UTC)
"""A priority counts the time before this, so that it fits in 32 bits."""
_MAX_PRIORITY = 2**31 - 1
_JOBS = table("procrastinate_jobs", column("id"), column("priority"))
_OF_RUNS = offers.c.run_id.in_(bindparam("keys"))
_REMOVE_OFFERS = (
    delete(offers).where(_OF_RUNS).returning(offers.c.job_id, exists().where(_JOBS.c.id == offers.c.job_id))
)
_JOB_IDS = select(offers).where(_OF_RUNS)
_PRIORITIZE = (
    update(_JOBS).where(_JOBS.c.id.in_(select(offers.c.job_id).where(_OF_RUNS))).values(priority=_MAX_PRIORITY)
)
_SET_JOB = update(offers).where(offers.c.run_id == bindparam("run"))
_INSERT = insert(offers)
_ANY_HELD = select(exists().where(offers.c.job_id.is_(None)))


def queue_for(label: str | None = None, *, worker: str | None = None, node: str | None = None) -> str:
    """Return the name of the Procrastinate queue for a node, a worker or a label, or else the default queue."""
    return f"node:{node}" if node else f"worker:{worker}" if worker else f"label:{label}" if label else "default"


class JobSync(Queries):
    """Collects the runs that a transaction changes, and creates or finishes their jobs before it commits."""

    def __init__(self, connection: Connection, jobs: Callable[[], "JobQueue"], now: datetime) -> None:
        super().__init__(connection)
        self._jobs = jobs
        self._now = now
        self._changed: dict[str, Run] = {}
        self._new: set[str] = set()
        self._taken: dict[str, int] = {}
        self.has_cancels_or_answers = False
        """Whether an executing run has a cancel or an answer that its worker must be told of."""

    def track_runs(self, runs: Iterable[Run], *, are_new: bool) -> None:
        """Remember runs that were added or saved, for the next `flush`."""
        for run in runs:
            self._changed[run.id] = run
            self._new.update([run.id] if are_new else [])

    def flush(self) -> None:
        """Bring the jobs into line with the runs that were tracked or taken since the last flush."""
        changed, new, taken = self._changed, self._new, self._taken
        self._changed, self._new, self._taken = {}, set(), {}
        passed_over = {run_id: job_id for run_id, job_id in taken.items() if run_id not in changed}
        self._write(_SET_JOB, [{"run": run_id, "job_id": None} for run_id in passed_over])
        idle = [run for run in changed.values() if not run.is_executing]
        ended = self._rows_for_keys(_REMOVE_OFFERS, [run.id for run in idle if run.id not in new])
        for job_id in (*passed_over.values(), *(job_id for job_id, job_exists in ended if job_exists)):
            self._jobs().finish_job(job_id)
        queued = [run for run in idle if run.status is Status.QUEUED]
        job_ids = self._enqueue([run for run in queued if (run.start_at or self._now) <= self._now])
        self._write(_INSERT, [{"run_id": run.id, "job_id": job_ids.get(run.id)} for run in queued])
        executing = (run for run in changed.values() if run.is_executing)
        self.has_cancels_or_answers |= any(run.cancellation or run.extras.answer is not None for run in executing)

    def prioritize_runs(self, run_ids: Sequence[str]) -> None:
        """Make the next `take_runs` return these runs, whatever their age."""
        self.flush()
        self._connection.execute(_PRIORITIZE, {"keys": list(run_ids)})

    def take_runs(self, queues: Sequence[str], heartbeat_id: int, count: int) -> list[QueuedRun]:
        """Take the jobs of up to `count` queued runs for a worker, and return the runs.

        A run that has not been saved by the commit, or by the next take, becomes held.
        """
        self.flush()
        found: list[QueuedRun] = []
        while missing := count - len(found):
            jobs = self._fetch_jobs(queues, heartbeat_id, missing)
            current = self._discard_stale_jobs(jobs)
            ready = QueueQueries(self._connection).get_queued([job.subject for job in current])
            for job in current:
                if job.subject in ready:
                    self._taken[job.subject] = job.id
                    found.append(ready[job.subject])
            if len(jobs) < missing:
                break
        return found

    def has_held_runs(self) -> bool:
        self.flush()
        return bool(self._rows(_ANY_HELD)[0][0])

    def enqueue_held(self, held: Sequence[Run]) -> None:
        """Give held runs a job again."""
        job_ids = self._enqueue(held, were_held=True)
        self._write(_SET_JOB, [{"run": run_id, "job_id": job_id} for run_id, job_id in job_ids.items()])

    def get_stalled_run_ids(self) -> list[str]:
        """Return the ids of the runs whose jobs were taken by a worker that is gone."""
        return [job.subject for job in self._discard_stale_jobs(self._jobs().get_stalled_jobs())]

    def _fetch_jobs(self, queues: Sequence[str], heartbeat_id: int, count: int) -> list["FetchedJob"]:
        jobs: list[FetchedJob] = []
        while len(jobs) < count and (job := self._jobs().fetch_job(queues, heartbeat_id)):
            jobs.append(job)
        return jobs

    def _discard_stale_jobs(self, jobs: Sequence["FetchedJob"]) -> list["FetchedJob"]:
        """Return the jobs that are their run's current one, and finish the rest: duplicates, or jobs of ended runs."""
        known = {(row.job_id, row.run_id) for row in self._rows_for_keys(_JOB_IDS, [job.subject for job in jobs])}
        current = []
        for job in jobs:
            if (job.id, job.subject) in known:
                current.append(job)
            else:
                self._jobs().finish_job(job.id)
        return current

    def _enqueue(self, runs: Collection[Run], *, were_held: bool = False) -> dict[str, int]:
        if not runs:
            return {}
        labels = TaskQueries(self._connection).get_labels({run.task_id for run in runs})
        new_jobs = [
            (queue_for(labels[run.task_id], worker=run.reserved_for), run.id, _compute_priority(run, were_held))
            for run in runs
        ]
        return dict(zip((run.id for run in runs), self._jobs().enqueue(new_jobs), strict=True))


def _compute_priority(run: Run, was_held: bool) -> int:
    """Return a job's priority, which is higher for an older run, as on one machine.

    The new job of a run that was held must neither lose its place nor gain one.
    """
    return max(
        -_MAX_PRIORITY, min(_MAX_PRIORITY, 2 * int((_PRIORITY_EPOCH - run.created_at).total_seconds()) + was_held)
    )
