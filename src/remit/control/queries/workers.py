"""The workers, and the runs that none of them can take."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from remit import worker_wakeup
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.advice import Command, linked_step, next_step
from remit.model.errors import Refused
from remit.model.outcome import Status
from remit.model.run import Run
from remit.model.wording import counted
from remit.model.worker import Worker
from remit.runfiles.disk_space import measure_disk
from remit.store import Transaction
from remit.transitions.late_runs import (
    NO_FREE_PLACE,
    diagnose_lack_of_worker,
    draining_in_words,
    lack_of_worker,
    lacks_only_a_place,
)

EVEN_WITHOUT_SANDBOX = "--even-without-sandbox"


@dataclass(frozen=True)
class Seen:
    worker: Worker
    running: int
    last_seen: datetime | None

    @property
    def state(self) -> str:
        return "silent" if self.worker.is_frozen else "draining" if self.worker.is_draining else "live"


@dataclass(frozen=True)
class Unserved:
    """Queued runs that no live worker would take."""

    label: str | None
    runs: int
    why: str
    fix: str

    @property
    def problem(self) -> str:
        return f"{counted(self.runs, 'queued run')} cannot start. " + self.why

    @property
    def message(self) -> str:
        return f"{self.problem} " + self.fix


@dataclass(frozen=True)
class Fleet:
    workers: list[Seen]
    unserved: list[Unserved]


@needs(Scope.READ)
def fleet(session: Session) -> Fleet:
    """All share the workers, so all see them. Only admins see hosts, and only the scope `admin` counts others' runs."""
    with session.store.read() as tx:
        found = fleet_in(tx, None if session.actor.holds(Scope.ADMIN) else session.actor.owner)
        if tx.owners.get_by_name(session.actor.owner).is_admin:
            return found
    return replace(found, workers=[replace(each, worker=replace(each.worker, host="")) for each in found.workers])


def fleet_in(tx: Transaction, owner: str | None) -> Fleet:
    workers = [each for each in tx.workers.list_all() if not worker_wakeup.is_dead(tx.home, each)]
    running = Counter(attempt.worker for attempt in tx.attempts.list_open())
    queued = sorted(tx.metrics.count_queued_by_label(owner).items(), key=lambda pair: pair[0] or "")
    return Fleet(
        [
            Seen(each, running[each.id], tx.now - timedelta(seconds=max(0, each.silence)) if each.beat else None)
            for each in sorted(workers, key=lambda each: (each.host, each.role, each.id))
        ],
        [
            Unserved(label, runs, *diagnosis)
            for label, runs in queued
            if (diagnosis := diagnose_lack_of_worker(tx, workers, label))
        ],
    )


def require_sandbox(session: Session, command: Command) -> None:
    """Of a node that is to take a shared store's runs. With none it would fail them faster than others take them."""
    if not session.store.is_shared or not session.config.scheduler.workers:
        return
    from remit.sandbox.choose import choose_sandbox

    try:
        choose_sandbox(session.config.sandbox.use)
    except Refused as error:
        raise Refused(
            "No sandbox works on this node, so it would take confined runs from the others and fail them. "
            + error.message
            + " "
            + next_step(
                "If no task is confined", replace(command, options=f"{command.options} {EVEN_WITHOUT_SANDBOX}".strip())
            ),
            code=error.code,
        ) from error


def on_this_node(tx: Transaction) -> list[Worker]:
    node = worker_wakeup.get_node_id(tx.home) if tx.is_shared else None
    return [each for each in tx.workers.list_all() if each.node == node]


def lack_of_scheduler(tx: Transaction) -> str | None:
    """Why nothing starts by itself, and the fix. None if a scheduler is at work."""
    if worker_wakeup.has_server(tx.home, workers := tx.workers.list_all()):
        return None
    if worker_wakeup.is_draining(tx.home, workers):
        return " ".join(draining_in_words(workers))
    return "No scheduler is running, so nothing starts by itself. " + linked_step("Start one", Command("serve"))


def stranded(tx: Transaction, runs: Sequence[Run]) -> dict[str, str]:
    """By id, why each of the queued runs cannot start: no worker would take it, or none has a free place."""
    if not (queued := [run for run in runs if run.status is Status.QUEUED]):
        return {}
    workers, labels = tx.workers.list_all(), tx.tasks.get_labels({run.task_id for run in queued})
    present = {each.id for each in workers if worker_wakeup.is_present(tx.home, each)}
    lacks = {label: lack_of_worker(tx, workers, label) for label in set(labels.values())}
    open_to_all = [run for run in queued if run.reserved_for not in present]
    found = {run.id: why for run in open_to_all if (why := lacks[labels[run.task_id]])}
    if not tx.is_shared and (room := measure_disk(tx.home.root)).is_full:
        return dict.fromkeys((run.id for run in queued), room.message) | found
    running = Counter(attempt.worker for attempt in tx.attempts.list_open())
    is_full = {
        label: all(
            running[each.id] >= each.places for each in worker_wakeup.find_workers_for_label(tx.home, workers, label)
        )
        for label in lacks
    }
    crowded = tx.queue.get_queued(
        [run.id for run in open_to_all if run.id not in found and is_full[labels[run.task_id]]]
    )
    return found | {run.id: NO_FREE_PLACE for run, task, _ in crowded.values() if lacks_only_a_place(tx, run, task)}
