"""Keeps Procrastinate's jobs in step with the runs.

A run that is ready to start has a job in its queue, and keeps it while an attempt holds the run. A queued run that must
wait for a time, or that the gate has passed over, is held here with no job until it is offered again.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from sqlalchemy import Connection, bindparam, column, delete, exists, insert, select, table, update

from remit.model.outcome import Status
from remit.model.run import Run
from remit.store.collections.base import Repository
from remit.store.collections.queue import Queue, Queued
from remit.store.collections.waiting import Waiting
from remit.store.schema import offers

if TYPE_CHECKING:
    from remit.store.jobs import Jobs, Taken

_MIDDLE_OF_TIME, _MOST = datetime(2050, 1, 1, tzinfo=UTC), 2**31 - 1
_JOBS = table("procrastinate_jobs", column("id"), column("priority"))
_OF_RUNS = offers.c.run_id.in_(bindparam("keys"))
_END = delete(offers).where(_OF_RUNS).returning(offers.c.job_id, exists().where(_JOBS.c.id == offers.c.job_id))
_JOB_IDS = select(offers).where(_OF_RUNS)
_PUT_FIRST = update(_JOBS).where(_JOBS.c.id.in_(select(offers.c.job_id).where(_OF_RUNS))).values(priority=_MOST)
_SET = update(offers).where(offers.c.run_id == bindparam("run"))
_INSERT = insert(offers)
_ANY_HELD = select(exists().where(offers.c.job_id.is_(None)))


def queue_for(label: str | None = None, *, worker: str | None = None, node: str | None = None) -> str:
    return f"node:{node}" if node else f"worker:{worker}" if worker else f"label:{label}" if label else "default"


class Offers(Repository):
    def __init__(self, connection: Connection, jobs: Callable[[], "Jobs"], now: datetime) -> None:
        super().__init__(connection)
        self._jobs = jobs
        self._now = now
        self._changed: dict[str, Run] = {}
        self._new: set[str] = set()
        self._taken: dict[str, int] = {}
        self.concerns_holders = False

    def note(self, runs: Iterable[Run], *, are_new: bool) -> None:
        for run in runs:
            self._changed[run.id] = run
            self._new.update([run.id] if are_new else [])

    def follow_runs(self) -> None:
        changed, new, taken = self._changed, self._new, self._taken
        self._changed, self._new, self._taken = {}, set(), {}
        passed_over = {run_id: job_id for run_id, job_id in taken.items() if run_id not in changed}
        self._write(_SET, [{"run": run_id, "job_id": None} for run_id in passed_over])
        idle = [run for run in changed.values() if not run.is_executing]
        ended = self._rows_for(_END, [run.id for run in idle if run.id not in new])
        for job_id in (*passed_over.values(), *(job_id for job_id, is_there in ended if is_there)):
            self._jobs().finish(job_id)
        queued = [run for run in idle if run.status is Status.QUEUED]
        job_ids = self._enqueue([run for run in queued if (run.start_at or self._now) <= self._now])
        self._write(_INSERT, [{"run_id": run.id, "job_id": job_ids.get(run.id)} for run in queued])
        held = (run for run in changed.values() if run.is_executing)
        self.concerns_holders |= any(run.cancellation or run.story.answer is not None for run in held)

    def put_first(self, run_ids: Sequence[str]) -> None:
        """Have the next take give these runs, whatever their age."""
        self.follow_runs()
        self._connection.execute(_PUT_FIRST, {"keys": list(run_ids)})

    def take(self, queues: Sequence[str], heartbeat_id: int, wanted: int) -> list[Queued]:
        """Those that have not been saved by the time of the commit, or of the next take, are held."""
        self.follow_runs()
        found: list[Queued] = []
        while missing := wanted - len(found):
            jobs = self._fetch(queues, heartbeat_id, missing)
            current = self._current(jobs)
            ready = Queue(self._connection).among([job.subject for job in current])
            for job in current:
                if job.subject in ready:
                    self._taken[job.subject] = job.id
                    found.append(ready[job.subject])
            if len(jobs) < missing:
                break
        return found

    def are_any_held(self) -> bool:
        self.follow_runs()
        return bool(self._rows(_ANY_HELD)[0][0])

    def renew(self, held: Sequence[Run]) -> None:
        job_ids = self._enqueue(held, were_held=True)
        self._write(_SET, [{"run": run_id, "job_id": job_id} for run_id, job_id in job_ids.items()])

    def stalled(self) -> list[str]:
        """The runs whose jobs are in the hands of a worker that is gone."""
        return [job.subject for job in self._current(self._jobs().stalled())]

    def _fetch(self, queues: Sequence[str], heartbeat_id: int, most: int) -> list["Taken"]:
        jobs: list[Taken] = []
        while len(jobs) < most and (job := self._jobs().take(queues, heartbeat_id)):
            jobs.append(job)
        return jobs

    def _current(self, jobs: Sequence["Taken"]) -> list["Taken"]:
        """Any other is a second copy, or has outlived its run, and is finished."""
        known = {(row.job_id, row.run_id) for row in self._rows_for(_JOB_IDS, [job.subject for job in jobs])}
        current = []
        for job in jobs:
            if (job.id, job.subject) in known:
                current.append(job)
            else:
                self._jobs().finish(job.id)
        return current

    def _enqueue(self, runs: Collection[Run], *, were_held: bool = False) -> dict[str, int]:
        if not runs:
            return {}
        labels = Waiting(self._connection).labels_of({run.task_id for run in runs})
        wanted = [
            (queue_for(labels[run.task_id], worker=run.reserved_for), run.id, _priority(run, were_held)) for run in runs
        ]
        return dict(zip((run.id for run in runs), self._jobs().enqueue(wanted), strict=True))


def _priority(run: Run, was_held: bool) -> int:
    """By age, as on one machine: the new job of a run that was held must neither lose its place nor gain one."""
    return max(-_MOST, min(_MOST, 2 * int((_MIDDLE_OF_TIME - run.created_at).total_seconds()) + was_held))
