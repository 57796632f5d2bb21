"""Computes what /metrics and /healthz report. Each value is read on request, and nothing is stored for its sake."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from shutil import disk_usage
from typing import Any, NamedTuple

from remit import worker_wakeup
from remit.config import Config
from remit.control.queries.workers import WorkersOverview, list_workers_on_node, load_fleet
from remit.control.session import Session, needs
from remit.home import Home
from remit.model.access.actor import Scope
from remit.model.delivery import DeliveryStatus
from remit.model.outcome import Status
from remit.model.task import State
from remit.runfiles.disk_space import measure_disk
from remit.store import Store, Transaction
from remit.store.collections.metrics import RunCursor
from remit.transitions.late_runs import find_late_runs

MAX_LISTED_TASKS = 1_000
"""The most tasks that get series of their own."""


class MetricFamily(NamedTuple):
    """One Prometheus metric, with a value for each value of its label. With no label, the only key is None."""

    name: str
    """The name without the `remit_` prefix. A counter's name ends in `_total`, and any other metric is a gauge."""
    help: str
    values: Mapping[Any, float]
    label: str | None = None


class FinishedRunCounter:
    """Counts the runs that have finished since it was first read. It is not thread-safe.

    A count of the stored runs would not do for a counter, as it falls when retention removes old ones.
    """

    def __init__(self) -> None:
        self._cursor: RunCursor | None = None
        self._counts: Counter[tuple[str, Status]] = Counter()

    def read(self, tx: Transaction, owner: str | None) -> Counter[Status]:
        """Bring the counts up to date, and return an owner's by status, or everyone's if `owner` is None."""
        cursor = tx.metrics.get_run_cursor()
        self._counts += tx.metrics.count_finished_since(self._cursor) if self._cursor else Counter()
        self._cursor = cursor
        counts: Counter[Status] = Counter()
        for (run_owner, status), count in self._counts.items():
            counts[status] += count if owner in (None, run_owner) else 0
        return counts


def check_scheduler_health(store: Store, home: Home) -> str | None:
    """Return the state of this node's scheduler: `ok`, `late`, `disk-full`, `draining` or `down`.

    Returns None if the store does not answer. This needs no session. Other nodes are left out, so that their schedulers
    do not hide the failure of this one from whatever supervises it.
    """
    with suppress(Exception), store.read() as tx:
        if worker_wakeup.has_server(home, workers := list_workers_on_node(tx)):
            return "disk-full" if measure_disk(home.root).is_full else "late" if find_late_runs(tx)[0] else "ok"
        return "draining" if worker_wakeup.is_draining(home, workers) else "down"
    return None


@needs(Scope.READ)
def measure(session: Session, finished_runs: FinishedRunCounter, config: Config) -> list[MetricFamily]:
    """Return every metric. Totals cover everyone if the actor has the scope `admin`, and otherwise only the actor.

    Only the actor's own tasks are ever named.
    """
    owner = None if session.actor.has_scope(Scope.ADMIN) else session.actor.owner
    with session.store.read() as tx:
        ended = _with_zeros((status for status in Status if not status.is_live), finished_runs.read(tx, owner))
        is_draining = worker_wakeup.is_draining(tx.home, tx.workers.list_all())
        return [
            _gauge(
                "scheduler_alive",
                "1 if a scheduler is at work.",
                worker_wakeup.has_server(tx.home, tx.workers.list_all()),
            ),
            _gauge("scheduler_draining", "1 if the only scheduler finishes its runs, and starts no more.", is_draining),
            _gauge("halted", "1 while Remit is halted.", tx.halts.get_current() is not None),
            MetricFamily(
                "runs_finished_total", "Runs that have ended since this server's first scrape.", ended, "status"
            ),
            *_measure_totals(tx, owner),
            *_measure_workers(load_fleet(tx, owner)),
            *_measure_tasks(tx, session.actor.owner),
            *(_measure_machine(tx.home, config) if tx.owners.get_by_name(session.actor.owner).is_admin else ()),
        ]


def _measure_totals(tx: Transaction, owner: str | None) -> Iterator[MetricFamily]:
    queries = tx.metrics
    states = _with_zeros((state for state in State if state is not State.DELETED), queries.count_tasks_by_state(owner))
    yield MetricFamily("tasks", "Tasks, by state.", states, "state")
    yield _gauge("tasks_failing", "Enabled tasks that have an incident.", queries.count_failing_tasks(owner))
    live = _with_zeros((status for status in Status if status.is_live), queries.count_live_runs(owner))
    yield MetricFamily("runs_live", "Live runs, by status.", live, "status")
    overdue = _seconds_since(queries.get_earliest_slot(owner), tx.now)
    waited = _seconds_since(queries.get_oldest_queued_time(owner), tx.now)
    yield _gauge("slot_overdue_seconds", "How long ago the oldest slot that has not been fired fell due.", overdue)
    yield _gauge("queue_wait_seconds", "How long the oldest queued run has waited to start.", waited)
    undelivered = _with_zeros((DeliveryStatus.PENDING, DeliveryStatus.DEAD), queries.count_undelivered(owner))
    yield MetricFamily("deliveries", "Messages that have not arrived, by status.", undelivered, "status")
    spent = queries.sum_day_cost(owner, tx.now) if owner else tx.starts.sum_day_cost(tx.now)
    yield _gauge("day_spend_dollars", "The last 24 hours' cost, with the most that live attempts may spend.", spent)


def _measure_tasks(tx: Transaction, owner: str) -> Iterator[MetricFamily]:
    listed = tx.metrics.list_task_health(owner, MAX_LISTED_TASKS)
    failing = {health.task: health.is_failing for health in listed}
    yield MetricFamily("task_failing", "1 from an enabled task's first failure to its next success.", failing, "task")
    times = {health.task: health.last_success.timestamp() for health in listed if health.last_success}
    yield MetricFamily("task_last_success_timestamp_seconds", "When an enabled task last succeeded.", times, "task")
    unlisted = tx.tasks.count_by_state(owner)[State.ENABLED] - len(listed)
    yield _gauge(
        "tasks_unlisted", f"Your enabled tasks past the first {MAX_LISTED_TASKS}, which have no series.", unlisted
    )


def _measure_workers(fleet: WorkersOverview) -> Iterator[MetricFamily]:
    states = _with_zeros(("live", "draining", "silent"), Counter(report.state for report in fleet.workers))
    yield MetricFamily("workers", "Workers, by state.", states, "state")
    available = [report for report in fleet.workers if report.state == "live" and report.worker.can_take(None)]
    yield _gauge(
        "worker_places",
        "Runs that live workers can have at once.",
        sum(report.worker.most_runs for report in available),
    )
    yield _gauge("worker_places_used", "Runs that they have.", sum(report.running for report in available))
    labels = Counter(label for report in available for label in report.worker.labels)
    yield MetricFamily("workers_labelled", "Live workers that have the label.", labels, "label")
    yield _gauge(
        "runs_unserved", "Queued runs that no live worker would take.", sum(group.runs for group in fleet.unserved)
    )


def _measure_machine(home: Home, config: Config) -> Iterator[MetricFamily]:
    yield _gauge("day_budget_dollars", "The budget for all tasks.", config.budget.day)
    yield _gauge("disk_free_bytes", "Free space on the disk of Remit's home.", disk_usage(home.root).free)


def _gauge(name: str, help_text: str, value: float) -> MetricFamily:
    return MetricFamily(name, help_text, {None: value})


def _with_zeros(label_values: Iterable[Any], counts: Counter[Any]) -> dict[Any, float]:
    """Return a count for every label value, zeros included, as a series that comes and goes defeats an alert."""
    return {value: counts[value] for value in label_values}


def _seconds_since(instant: datetime | None, now: datetime) -> float:
    return max(0.0, (now - instant).total_seconds()) if instant else 0.0
