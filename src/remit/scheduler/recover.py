"""Finds the work of workers that have died or frozen."""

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
class Losses:
    dead: list[Worker]
    frozen: list[Worker]
    sound: set[str]
    """The ids of the other workers."""


class Lookout:
    """A worker is frozen only if a second look finds the same stale beat: an outage keeps all from beating."""

    def __init__(self, home: Home, me: str) -> None:
        self._home = home
        self._me = me
        self._stale_since: dict[Worker, float] = {}
        self.wants_second_look = False

    def find_losses(self, tx: Transaction, workers: Iterable[Worker]) -> Losses:
        now, others = time.monotonic(), [worker for worker in workers if worker.id != self._me]
        dead = [worker for worker in others if worker_wakeup.is_dead(self._home, worker)]
        present = [worker for worker in others if worker not in dead]
        self._stale_since = {each: self._stale_since.get(each, now) for each in present if each.is_frozen}
        frozen = [worker for worker, since in self._stale_since.items() if now - since >= SECOND_LOOK_SECONDS]
        sound = {worker.id for worker in present if worker not in frozen}
        doubted = {worker.id for worker in self._stale_since} & sound
        self.wants_second_look = bool(doubted) and any(each.worker in doubted for each in tx.attempts.open())
        # From another machine, a frozen worker cannot be told from a dead one. If it comes back, it signs on again.
        return Losses(dead + frozen, [], sound) if tx.is_shared else Losses(dead, frozen, sound)


def release(tx: Transaction, home: Home, worker: Worker) -> list[Run]:
    """Strike a worker off, and open what it held to others. A run by hand that it had not begun is cancelled."""
    runs = [_let_go(tx, each.run) for each in tx.queue.reserved(worker.id)]
    tx.runs.save(runs)
    tx.outbox.release(worker.id, tx.now)
    tx.concerns_others |= worker.role is Role.RUN or tx.is_shared
    tx.workers.remove(worker.id)
    worker_wakeup.forget(home, worker)
    return [run for run in runs if run.outcome]


def unreserve(tx: Transaction, worker: Worker) -> None:
    """Open a frozen worker's runs to others, as later ones may be queued behind them."""
    tx.runs.save([replace(each.run, reserved_for=None) for each in tx.queue.reserved(worker.id)])


def _let_go(tx: Transaction, run: Run) -> Run:
    if run.trigger.is_by_hand and not run.attempts and not run.story.count("allowed"):
        return run.finished(Outcome(Reason.SHUTDOWN), tx.now)
    return replace(run, reserved_for=None)
