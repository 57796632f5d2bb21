"""Finds the work of workers that have died or frozen."""

from collections.abc import Collection
from dataclasses import dataclass

from remit import presence
from remit.home import Home
from remit.model.outcome import Outcome, Reason
from remit.model.run import Attempt, Run
from remit.model.worker import Worker
from remit.store import Transaction

_MOST_RESERVED = 1000


@dataclass(frozen=True)
class Losses:
    dead: list[Worker]
    attempts: list[Attempt]


def find_losses(tx: Transaction, home: Home, me: str, held: Collection[Attempt], *, count_frozen: bool) -> Losses:
    others = [worker for worker in tx.workers.all() if worker.id != me]
    dead = [worker for worker in others if not presence.is_present(home, worker)]
    sound = {worker.id for worker in others if worker not in dead and not (count_frozen and presence.is_frozen(worker))}
    # An attempt of our own that we do not hold was claimed by a commit that seemed to fail and did not.
    leases = {attempt.lease for attempt in held}
    return Losses(dead, [each for each in tx.attempts.open() if each.worker not in sound and each.lease not in leases])


def release(tx: Transaction, home: Home, worker: Worker) -> list[Run]:
    """Strike a worker off, and cancel the runs that only it could have started."""
    reserved = tx.queue.oldest(_MOST_RESERVED, reserved_for=worker.id)
    cancelled = [each.run.finished(Outcome(Reason.SHUTDOWN), tx.now) for each in reserved]
    tx.runs.save(cancelled)
    tx.workers.remove(worker.id)
    presence.forget(home, worker)
    return cancelled
