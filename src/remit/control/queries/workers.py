"""Reports on the workers, and on the queued runs that none of them can take."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from remit import worker_wakeup
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.advice import Advice, Command, linked_step, next_step
from remit.model.errors import Refused
from remit.model.messages.wording import format_count
from remit.model.outcome import Status
from remit.model.run import Run
from remit.model.worker import Worker, WorkerLiveness
from remit.runfiles.disk_space import measure_disk
from remit.store import Transaction
from remit.transitions.late_runs import (
    NO_FREE_PLACE,
    diagnose_lack_of_worker,
    explain_draining,
    explain_lack_of_worker,
    lacks_only_a_place,
)

EVEN_WITHOUT_SANDBOX = "--even-without-sandbox"


@dataclass(frozen=True)
class WorkerReport:
    """A worker, with how many runs it has and when it last showed a sign of life."""

    worker: Worker
    running: int
    last_seen: datetime | None

    @property
    def state(self) -> WorkerLiveness:
        return "silent" if self.worker.is_frozen else "draining" if self.worker.is_draining else "live"


@dataclass(frozen=True)
class UnservedRuns:
    """The number of queued runs with one `runs_on` label that no live worker would take, with why and the fix."""

    label: str | None
    runs: int
    why: str
    fix: str

    @property
    def problem(self) -> str:
        return f"{format_count(self.runs, 'queued run')} cannot start. " + self.why

    @property
    def message(self) -> str:
        return f"{self.problem} " + self.fix


@dataclass(frozen=True)
class WorkersOverview:
    """The workers that are not known to be dead, and the queued runs that none of them would take."""

    workers: list[WorkerReport]
    unserved: list[UnservedRuns]


@needs(Scope.READ)
def get_fleet(session: Session) -> WorkersOverview:
    """Report on the workers, which everyone shares and so may see.

    Only an admin sees their hosts, and only the scope `admin` counts other people's queued runs.
    """
    with session.store.read() as tx:
        found = load_fleet(tx, None if session.actor.has_scope(Scope.ADMIN) else session.actor.owner)
        if tx.owners.get_by_name(session.actor.owner).is_admin:
            return found
    return replace(found, workers=[replace(report, worker=replace(report.worker, host="")) for report in found.workers])


def load_fleet(tx: Transaction, owner: str | None) -> WorkersOverview:
    """Report on the workers and on an owner's unserved runs, or on everyone's if `owner` is None."""
    workers = [worker for worker in tx.workers.list_all() if not worker_wakeup.is_dead(tx.home, worker)]
    running = Counter(attempt.worker for attempt in tx.attempts.list_open())
    queued = sorted(tx.metrics.count_queued_by_label(owner).items(), key=lambda pair: pair[0] or "")
    return WorkersOverview(
        [
            WorkerReport(
                worker, running[worker.id], tx.now - timedelta(seconds=max(0, worker.silence)) if worker.beat else None
            )
            for worker in sorted(workers, key=lambda worker: (worker.host, worker.role, worker.id))
        ],
        [
            UnservedRuns(label, runs, *diagnosis)
            for label, runs in queued
            if (diagnosis := diagnose_lack_of_worker(tx, workers, label))
        ],
    )


def require_sandbox(session: Session, command: Command) -> None:
    """Refuse to let a node with no working sandbox take a shared store's runs.

    Such a node would fail confined runs faster than the others could take them. `command` is what the person typed, for
    the error to suggest again with an override.
    """
    if not session.store.is_shared or not session.config.scheduler.workers:
        return
    from remit.sandbox.choose import choose_sandbox

    try:
        choose_sandbox(session.config.sandbox.use)
    except Refused as error:
        problem = "No sandbox works on this node, so it would take confined runs from the others and fail them."
        override = replace(command, options=f"{command.options} {EVEN_WITHOUT_SANDBOX}".strip())
        message = Advice(" ").join([problem, error.message, next_step("If no task is confined", override)])
        raise Refused(message, code=error.code) from error


def list_workers_on_node(tx: Transaction) -> list[Worker]:
    node = worker_wakeup.get_node_id(tx.home) if tx.is_shared else None
    return [worker for worker in tx.workers.list_all() if worker.node == node]


def has_server_on_node(session: Session) -> bool:
    """Whether a server on this machine is firing slots."""
    with session.store.read() as tx:
        return worker_wakeup.has_server(tx.home, list_workers_on_node(tx))


def explain_lack_of_scheduler(tx: Transaction) -> str | None:
    """Say why no run starts by itself, and how to fix that. Returns None if a scheduler is running."""
    if worker_wakeup.has_server(tx.home, workers := tx.workers.list_all()):
        return None
    if worker_wakeup.is_draining(tx.home, workers):
        return Advice(" ").join(explain_draining(workers))
    return "No scheduler is running, so nothing starts by itself. " + linked_step("Start one", Command("serve"))


def explain_blocked_runs(tx: Transaction, runs: Sequence[Run]) -> dict[str, str]:
    """Say, by run id, why each queued run cannot start: no worker would take it, or the workers or the disk are full.

    Runs that are not queued, or that only wait their turn, are left out.
    """
    if not (queued := [run for run in runs if run.status is Status.QUEUED]):
        return {}
    workers, labels = tx.workers.list_all(), tx.tasks.get_labels({run.task_id for run in queued})
    present = {worker.id for worker in workers if worker_wakeup.is_present(tx.home, worker)}
    reason_by_label = {label: explain_lack_of_worker(tx, workers, label) for label in set(labels.values())}
    unreserved = [run for run in queued if run.reserved_for not in present]
    reasons = {run.id: why for run in unreserved if (why := reason_by_label[labels[run.task_id]])}
    if not tx.is_shared and (disk := measure_disk(tx.home.root)).is_full:
        return dict.fromkeys((run.id for run in queued), disk.message) | reasons
    running = Counter(attempt.worker for attempt in tx.attempts.list_open())
    is_full = {
        label: all(
            running[worker.id] >= worker.places
            for worker in worker_wakeup.find_workers_for_label(tx.home, workers, label)
        )
        for label in reason_by_label
    }
    waiting_for_place = tx.queue.get_queued(
        [run.id for run in unreserved if run.id not in reasons and is_full[labels[run.task_id]]]
    )
    return reasons | {
        run.id: NO_FREE_PLACE for run, task, _ in waiting_for_place.values() if lacks_only_a_place(tx, run, task)
    }
