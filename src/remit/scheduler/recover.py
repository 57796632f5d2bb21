"""Finds workers that have died or frozen, and frees the runs and deliveries that they held."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace

from remit import worker_wakeup
from remit.home import Home
from remit.model.outcome import Outcome, Reason
from remit.model.run import Run
from remit.model.worker import Role, Worker
from remit.store import Transaction

SECOND_LOOK_SECONDS = 2.0


@dataclass(frozen=True)
class WorkersByHealth:
    """The other workers, sorted by whether they are still at work."""

    dead: list[Worker]
    frozen: list[Worker]
    healthy: set[str]
    """The ids of the workers that are neither dead nor frozen."""


class LossDetector:
    """Finds the other workers that are dead or frozen.

    A worker is frozen only if a second look finds the same stale heartbeat, as an outage keeps all from beating.
    """

    def __init__(self, home: Home, worker_id: str) -> None:
        self._home = home
        self._worker_id = worker_id
        self._stale_since: dict[Worker, float] = {}
        self.wants_second_look = False

    def find_losses(self, tx: Transaction, workers: Iterable[Worker]) -> WorkersByHealth:
        now, others = time.monotonic(), [worker for worker in workers if worker.id != self._worker_id]
        dead = [worker for worker in others if worker_wakeup.is_dead(self._home, worker)]
        present = [worker for worker in others if worker not in dead]
        self._stale_since = {worker: self._stale_since.get(worker, now) for worker in present if worker.is_frozen}
        frozen = [worker for worker, since in self._stale_since.items() if now - since >= SECOND_LOOK_SECONDS]
        healthy = {worker.id for worker in present if worker not in frozen}
        suspected = {worker.id for worker in self._stale_since} & healthy
        self.wants_second_look = bool(suspected) and any(
            attempt.worker in suspected for attempt in tx.attempts.list_open()
        )
        # From another machine, a frozen worker cannot be told from a dead one. If it comes back, it registers again.
        return WorkersByHealth(dead + frozen, [], healthy) if tx.is_shared else WorkersByHealth(dead, frozen, healthy)


def release_worker(tx: Transaction, home: Home, worker: Worker) -> list[Run]:
    """Remove a worker's record, and open what it held to others.

    A manual run that it had not begun is cancelled instead, and such runs are returned.
    """
    runs = [_release_run(tx, queued.run) for queued in tx.queue.list_reserved_for(worker.id)]
    tx.runs.save(runs)
    tx.outbox.release_claims(worker.id, tx.now)
    tx.should_wake_workers |= worker.role is Role.RUN or tx.is_shared
    tx.workers.remove(worker.id)
    worker_wakeup.remove_fifo_if_dead(home, worker)
    return [run for run in runs if run.outcome]


def unreserve_runs(tx: Transaction, worker: Worker) -> None:
    """Open a frozen worker's runs to others, as later ones may be queued behind them."""
    tx.runs.save([replace(queued.run, reserved_for=None) for queued in tx.queue.list_reserved_for(worker.id)])


def _release_run(tx: Transaction, run: Run) -> Run:
    if run.trigger.is_by_hand and not run.attempts and not run.extras.count("allowed"):
        return run.as_finished(Outcome(Reason.SHUTDOWN), tx.now)
    return replace(run, reserved_for=None)
