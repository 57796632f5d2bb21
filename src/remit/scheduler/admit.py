"""Takes queued runs through the gate and claims those that pass. Nothing is spawned until this has committed."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from remit.config import Config
from remit.model.outcome import Status
from remit.model.rules.gate import GateLoad, gate_at_start
from remit.model.run import Attempt, Run
from remit.model.worker import OPEN_TO_ANY_OWNER, Worker
from remit.scheduler.claim import Claim, make_claim
from remit.scheduler.dispatch.port import Dispatcher
from remit.scheduler.fair_share import FairShare
from remit.store import Transaction
from remit.store.collections.queue import QueuedRun
from remit.transitions.finish_runs import apply_consequences
from remit.transitions.gate_load import read_gate_load
from remit.transitions.notices import request_approval
from remit.transitions.one_run import view_task_for_run

_NO_LOAD = GateLoad()
_REFUSED_AT_ONCE = 32


@dataclass
class Admission:
    """What one sweep's admission of queued runs came to."""

    claims: list[Claim] = field(default_factory=list)
    refused: list[Run] = field(default_factory=list)
    held_tasks: set[str] = field(default_factory=set)
    """The tasks with a run that the gate held back, and that keeps its place in the queue."""
    full_pools: set[str] = field(default_factory=set)
    may_have_more: bool = False
    has_unblocked_others: bool = False
    """Whether a run has left the queue that others of its task or pool may have been waiting behind."""

    @property
    def progress(self) -> int:
        """A count that grows with each page of runs that is worth following with another in the same transaction."""
        return len(self.claims) + len(self.held_tasks) + len(self.full_pools) + min(len(self.refused), _REFUSED_AT_ONCE)


def admit(
    tx: Transaction,
    dispatcher: Dispatcher,
    fair_share: FairShare,
    worker: Worker,
    config: Callable[[], Config],
    *,
    free: int,
    runs_by_owner: Counter[str],
) -> Admission:
    """Claim up to `free` runs. `runs_by_owner` counts the runs that the worker has already, by owner."""
    admission = Admission(may_have_more=True)
    while wanted := free - len(admission.claims):
        before, claimed = admission.progress, len(admission.claims)
        by_owner = runs_by_owner + Counter(claim.run.owner for claim in admission.claims)
        if chosen := fair_share.choose(tx, wanted, by_owner, admission.held_tasks, admission.full_pools):
            page = dispatcher.take(tx, chosen)
        else:
            page = dispatcher.take_remaining(tx, wanted) if by_owner.total() < OPEN_TO_ANY_OWNER else []
        _admit_page(tx, page, worker, config, admission)
        fair_share.note_started(tx, (claim.run for claim in admission.claims[claimed:]))
        admission.may_have_more = bool(page)
        if admission.progress == before:
            break
    return admission


def _admit_page(
    tx: Transaction, page: Sequence[QueuedRun], worker: Worker, config: Callable[[], Config], admission: Admission
) -> None:
    """Put each run to the gate, store what it decides, and add that to `admission`."""
    unsaved: list[Run] = []
    refused: list[Run] = []
    attempts: list[Attempt] = []
    seen: set[str] = set()

    def save() -> None:
        tx.runs.save(unsaved)
        tx.attempts.add(attempts)
        del unsaved[:], attempts[:]

    for queued, stored, has_started_run in page:
        if stored.id in admission.held_tasks and not queued.attempts:
            continue
        task = view_task_for_run(tx, stored, queued)
        definition, load = task.definition, _NO_LOAD
        if (
            has_started_run
            or task.id in seen
            or definition.overlap != "skip"
            or definition.pool
            or definition.is_metered
        ):
            save()  # the load is read from the store, and must count what this page has claimed so far
            load = read_gate_load(tx, task, queued, config())
        seen.add(task.id)
        if (run := gate_at_start(queued, task, load, tx.now)) is None:
            admission.held_tasks.add(task.id)
            admission.full_pools.update([definition.pool] if definition.pool and load.pool_is_full else [])
            continue
        unsaved.append(run)
        admission.has_unblocked_others |= definition.overlap != "skip" or run.is_trial or bool(definition.pool)
        if run.status is Status.RUNNING:
            admission.claims.append(claim := make_claim(tx, run, task, worker))
            attempts.append(claim.attempt)
        elif run.status is Status.WAITING:
            request_approval(tx, run, task)
        else:
            refused.append(run)
    save()
    apply_consequences(tx, refused, {entry.task.id: entry.task for entry in page})
    admission.refused += refused
