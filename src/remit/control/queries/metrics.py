"""Figures for a monitor. They are read when asked for, and nothing is written for their sake."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from shutil import disk_usage
from typing import Any, NamedTuple

from remit import worker_wakeup
from remit.config import Config
from remit.control.queries.workers import Fleet, fleet_in, on_this_node
from remit.control.session import Session, needs
from remit.home import Home
from remit.model.access.actor import Scope
from remit.model.delivery import DeliveryStatus
from remit.model.outcome import Status
from remit.model.task import State
from remit.runfiles.disk_space import measure_disk
from remit.store import Store, Transaction
from remit.store.collections.metrics import RunCursor
from remit.transitions.late_runs import late_runs

LISTED_TASKS = 1_000


class Figure(NamedTuple):
    name: str
    """A counter's ends in `_total`."""
    help: str
    values: Mapping[Any, float]
    label: str | None = None


class Finishes:
    """Counts runs as they end, from its first look on. A count of the stored ones would fall as old ones are removed.

    For one thread at a time.
    """

    def __init__(self) -> None:
        self._mark: RunCursor | None = None
        self._counts: Counter[tuple[str, Status]] = Counter()

    def so_far(self, tx: Transaction, owner: str | None) -> Counter[Status]:
        mark = tx.metrics.get_run_cursor()
        self._counts += tx.metrics.count_finished_since(self._mark) if self._mark else Counter()
        self._mark = mark
        counts: Counter[Status] = Counter()
        for (whose, status), count in self._counts.items():
            counts[status] += count if owner in (None, whose) else 0
        return counts


def scheduler_health(store: Store, home: Home) -> str | None:
    """`ok`, `late`, `disk-full`, `draining` or `down`; None if the store does not answer. Anyone may ask.

    Of this node's scheduler alone, so that its supervisor is not soothed by another's.
    """
    with suppress(Exception), store.read() as tx:
        if worker_wakeup.has_server(home, workers := on_this_node(tx)):
            return "disk-full" if measure_disk(home.root).is_full else "late" if late_runs(tx)[0] else "ok"
        return "draining" if worker_wakeup.is_draining(home, workers) else "down"
    return None


@needs(Scope.READ)
def measure(session: Session, finishes: Finishes, config: Config) -> list[Figure]:
    """Totals are everyone's with the scope `admin`, and otherwise the actor's own. Only their own tasks are named."""
    owner = None if session.actor.holds(Scope.ADMIN) else session.actor.owner
    with session.store.read() as tx:
        ended = _each((each for each in Status if not each.is_live), finishes.so_far(tx, owner))
        is_draining = worker_wakeup.is_draining(tx.home, tx.workers.list_all())
        return [
            _one(
                "scheduler_alive",
                "1 if a scheduler is at work.",
                worker_wakeup.has_server(tx.home, tx.workers.list_all()),
            ),
            _one("scheduler_draining", "1 if the only scheduler finishes its runs, and starts no more.", is_draining),
            _one("halted", "1 while Remit is halted.", tx.halts.get_current() is not None),
            Figure("runs_finished_total", "Runs that have ended since this server's first scrape.", ended, "status"),
            *_totals(tx, owner),
            *_of_workers(fleet_in(tx, owner)),
            *_by_task(tx, session.actor.owner),
            *(_of_the_machine(tx.home, config) if tx.owners.get_by_name(session.actor.owner).is_admin else ()),
        ]


def _totals(tx: Transaction, owner: str | None) -> Iterator[Figure]:
    queries = tx.metrics
    states = _each((each for each in State if each is not State.DELETED), queries.count_tasks_by_state(owner))
    yield Figure("tasks", "Tasks, by state.", states, "state")
    yield _one("tasks_failing", "Enabled tasks that have an incident.", queries.count_failing_tasks(owner))
    live = _each((each for each in Status if each.is_live), queries.count_live_runs(owner))
    yield Figure("runs_live", "Live runs, by status.", live, "status")
    overdue, waited = (
        _since(each, tx.now) for each in (queries.get_earliest_slot(owner), queries.get_oldest_queued_time(owner))
    )
    yield _one("slot_overdue_seconds", "How long ago the oldest slot that has not been fired fell due.", overdue)
    yield _one("queue_wait_seconds", "How long the oldest queued run has waited to start.", waited)
    undelivered = _each((DeliveryStatus.PENDING, DeliveryStatus.DEAD), queries.count_undelivered(owner))
    yield Figure("deliveries", "Messages that have not arrived, by status.", undelivered, "status")
    spent = queries.sum_day_cost(owner, tx.now) if owner else tx.starts.sum_day_cost(tx.now)
    yield _one("day_spend_dollars", "The last 24 hours' cost, with the most that live attempts may spend.", spent)


def _by_task(tx: Transaction, owner: str) -> Iterator[Figure]:
    listed = tx.metrics.list_task_health(owner, LISTED_TASKS)
    failing = {each.task: each.is_failing for each in listed}
    yield Figure("task_failing", "1 from an enabled task's first failure to its next success.", failing, "task")
    times = {each.task: each.last_success.timestamp() for each in listed if each.last_success}
    yield Figure("task_last_success_timestamp_seconds", "When an enabled task last succeeded.", times, "task")
    unlisted = tx.tasks.count_by_state(owner)[State.ENABLED] - len(listed)
    yield _one("tasks_unlisted", f"Your enabled tasks past the first {LISTED_TASKS}, which have no series.", unlisted)


def _of_workers(fleet: Fleet) -> Iterator[Figure]:
    states = _each(("live", "draining", "silent"), Counter(each.state for each in fleet.workers))
    yield Figure("workers", "Workers, by state.", states, "state")
    taking = [each for each in fleet.workers if each.state == "live" and each.worker.takes(None)]
    yield _one(
        "worker_places", "Runs that live workers can have at once.", sum(each.worker.most_runs for each in taking)
    )
    yield _one("worker_places_used", "Runs that they have.", sum(each.running for each in taking))
    labels = Counter(label for each in taking for label in each.worker.labels)
    yield Figure("workers_labelled", "Live workers that have the label.", labels, "label")
    yield _one(
        "runs_unserved", "Queued runs that no live worker would take.", sum(each.runs for each in fleet.unserved)
    )


def _of_the_machine(home: Home, config: Config) -> Iterator[Figure]:
    yield _one("day_budget_dollars", "The budget for all tasks.", config.budget.day)
    yield _one("disk_free_bytes", "Free space on the disk of Remit's home.", disk_usage(home.root).free)


def _one(name: str, meaning: str, value: float) -> Figure:
    return Figure(name, meaning, {None: value})


def _each(words: Iterable[Any], counts: Counter[Any]) -> dict[Any, float]:
    """With its zeros, as a series that comes and goes defeats an alert."""
    return {word: counts[word] for word in words}


def _since(instant: datetime | None, now: datetime) -> float:
    return max(0.0, (now - instant).total_seconds()) if instant else 0.0
