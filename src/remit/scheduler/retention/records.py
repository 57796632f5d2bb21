"""The other rows that pile up, and deleted tasks."""

from collections.abc import Callable, Iterator
from datetime import timedelta

from remit.model.access.actor import SCHEDULER
from remit.model.notices import Change
from remit.runfiles import run_dirs
from remit.scheduler.retention.runs import remove_files
from remit.scheduler.retention.settings import AUDIT, BATCH, DELETED_TASKS, FEWEST_MESSAGES, STARTS, Pass
from remit.store import Transaction
from remit.store.collections.retention import Pile

_MESSAGES: tuple[Pile, ...] = ("notices", "deliveries", "proposals")


def messages(this: Pass) -> Iterator[None]:
    for pile in _MESSAGES:
        yield from _by_age(this, pile, this.settings.age)
        with this.store.read() as tx:
            crowded = tx.leftovers.crowded(pile, max(this.settings.runs, FEWEST_MESSAGES))
        for task_id in crowded:
            yield from _by_count(this, pile, task_id)


def audit(this: Pass) -> Iterator[None]:
    """With the tokens that have been dead for as long."""
    span = max(AUDIT, this.settings.age)
    yield from _by_age(this, "changes", span)
    yield from _repeat(this, lambda tx: tx.leftovers.remove_tokens(this.ago(span), BATCH) < BATCH)


def guards(this: Pass) -> Iterator[None]:
    """What the gate and the judging of refusals no longer read."""
    yield from _repeat(this, lambda tx: tx.leftovers.remove_starts(this.ago(STARTS), BATCH) < BATCH)
    with this.store.read() as tx:
        outworn = tx.leftovers.outworn_grants()
    for grant_id in outworn:
        with this.store.write() as tx:
            tx.leftovers.remove_of_grant(grant_id)
        this.other_writes += 1
        yield


def deleted_tasks(this: Pass) -> Iterator[None]:
    with this.store.read() as tx:
        due = set(tx.leftovers.deleted_before(this.ago(DELETED_TASKS)))
        # A run further down a chain still asks whether the task has recovered.
        due -= {task_id for run in (tx.runs.live() if due else ()) for task_id, _ in run.story.incidents}
    for task_id in due:
        while not _purge_some(this, task_id):
            yield
        yield


def _purge_some(this: Pass, task_id: str) -> bool:
    """True when there is no more to do."""
    with this.store.write() as tx:
        if not tx.leftovers.deleted_before(this.ago(DELETED_TASKS), task_id):
            return True
        runs = tx.history.of_task(task_id, BATCH)
        tx.history.remove([run.id for run in runs])
        if is_gone := not runs and tx.leftovers.remove_of_task(task_id, BATCH):
            task = tx.tasks.by_ids([task_id])[task_id]
            tx.audit.add([Change(task.owner, None, None, None, SCHEDULER, "purged", tx.now, {"name": task.name})])
            tx.leftovers.remove_task(task_id)
        last_run = tx.arrivals.ends()[0]
    this.other_writes += 1
    remove_files(this, runs)
    # If the very last run has gone, its number is given out again.
    this.ledger.measured = min(this.ledger.measured, last_run)
    if is_gone:
        run_dirs.remove(this.home.notes(task_id))
        run_dirs.remove(this.home.task_temp(task_id))
        this.store.run_files.remove_stored([task_id])
        this.removed["deleted task"] += 1
    return is_gone


def _by_age(this: Pass, pile: Pile, span: timedelta) -> Iterator[None]:
    return _drain(this, pile, lambda tx, after: tx.leftovers.older(pile, this.ago(span), this.now, after, BATCH))


def _by_count(this: Pass, pile: Pile, task_id: str) -> Iterator[None]:
    most = max(this.settings.runs, FEWEST_MESSAGES)
    return _drain(this, pile, lambda tx, after: tx.leftovers.excess(pile, task_id, most, after, BATCH))


def _drain(this: Pass, pile: Pile, find: Callable[[Transaction, int], list[int]]) -> Iterator[None]:
    after = 0
    while True:
        with this.store.read() as tx:
            if not (found := find(tx, after)):
                return
        with this.store.write() as tx:
            tx.leftovers.remove(pile, found)
        after = found[-1]
        this.other_writes += 1
        yield


def _repeat(this: Pass, is_last: Callable[[Transaction], bool]) -> Iterator[None]:
    while True:
        with this.store.write() as tx:
            if is_last(tx):
                return
        this.other_writes += 1
        yield
