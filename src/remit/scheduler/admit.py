"""Takes queued runs through the gate and claims them. Nothing is spawned until this has committed."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from remit.config import Config
from remit.model.gate import Load, at_start
from remit.model.outcome import Status
from remit.model.run import Attempt, Run
from remit.model.worker import OPEN_TO_ANY_OWNER, Worker
from remit.scheduler.claim import Claim, make_claim
from remit.scheduler.dispatch.port import Dispatcher
from remit.scheduler.fair_share import Turns
from remit.store import Queued, Transaction
from remit.transitions.finish_runs import apply_consequences
from remit.transitions.gate_load import load_for
from remit.transitions.notices import request_approval

_NO_LOAD = Load()
_REFUSED_AT_ONCE = 32


@dataclass
class Admission:
    claims: list[Claim] = field(default_factory=list)
    refused: list[Run] = field(default_factory=list)
    held_tasks: set[str] = field(default_factory=set)
    """Those with a run that keeps its place in the queue."""
    full_pools: set[str] = field(default_factory=set)
    may_have_more: bool = False
    has_moved_a_line: bool = False
    """A run has gone ahead that others may have been waiting behind."""

    @property
    def progress(self) -> int:
        """Grows with each page that is worth following with another in the same transaction."""
        return len(self.claims) + len(self.held_tasks) + len(self.full_pools) + min(len(self.refused), _REFUSED_AT_ONCE)


def admit(
    tx: Transaction,
    dispatcher: Dispatcher,
    turns: Turns,
    worker: Worker,
    config: Callable[[], Config],
    *,
    free: int,
    in_hand: Counter[str],
) -> Admission:
    """Claim up to `free` runs. `in_hand` counts those that the worker has already, by owner."""
    done = Admission(may_have_more=True)
    while wanted := free - len(done.claims):
        before, claimed = done.progress, len(done.claims)
        by_owner = in_hand + Counter(claim.run.owner for claim in done.claims)
        if chosen := turns.choose(tx, wanted, by_owner, done.held_tasks, done.full_pools):
            page = dispatcher.take(tx, chosen)
        else:
            page = dispatcher.take_unchosen(tx, wanted) if by_owner.total() < OPEN_TO_ANY_OWNER else []
        _admit_page(tx, page, worker, config, done)
        turns.note_started(tx, (claim.run for claim in done.claims[claimed:]))
        done.may_have_more = bool(page)
        if done.progress == before:
            break
    return done


def _admit_page(
    tx: Transaction, page: Sequence[Queued], worker: Worker, config: Callable[[], Config], done: Admission
) -> None:
    unsaved: list[Run] = []
    refused: list[Run] = []
    attempts: list[Attempt] = []
    seen: set[str] = set()

    def save() -> None:
        tx.runs.save(unsaved)
        tx.attempts.add(attempts)
        del unsaved[:], attempts[:]

    for queued, task, has_company in page:
        if task.id in done.held_tasks and not queued.attempts:
            continue
        definition, load = task.definition, _NO_LOAD
        if has_company or task.id in seen or definition.overlap != "skip" or definition.pool or definition.is_metered:
            save()
            load = load_for(tx, task, queued, config())
        seen.add(task.id)
        if (run := at_start(queued, task, load, tx.now)) is None:
            done.held_tasks.add(task.id)
            done.full_pools.update([definition.pool] if definition.pool and load.pool_is_full else [])
            continue
        unsaved.append(run)
        done.has_moved_a_line |= definition.overlap != "skip" or bool(definition.pool)
        if run.status is Status.RUNNING:
            done.claims.append(claim := make_claim(tx, run, task, worker))
            attempts.append(claim.attempt)
        elif run.status is Status.WAITING:
            request_approval(tx, run, task)
        else:
            refused.append(run)
    save()
    apply_consequences(tx, refused, {each.task.id: each.task for each in page})
    done.refused += refused
