"""Removes the old rows that are not runs: messages, the audit log, the gate's records, and deleted tasks."""

from collections.abc import Callable, Iterator
from datetime import timedelta

from remit.model.access.actor import SCHEDULER
from remit.model.notices import AuditEntry
from remit.runfiles import run_dirs
from remit.scheduler.retention.pass_state import (
    AUDIT_AGE,
    BATCH,
    DELETED_TASK_AGE,
    FEWEST_MESSAGES,
    START_RECORD_AGE,
    RetentionPass,
)
from remit.scheduler.retention.runs import remove_files
from remit.store import Transaction
from remit.store.collections.retention import PrunedTable

_MESSAGES: tuple[PrunedTable, ...] = ("notices", "deliveries", "proposals")


def remove_old_messages(pass_: RetentionPass) -> Iterator[None]:
    """Remove notices, deliveries and proposals, by age and then by each task's count."""
    for pile in _MESSAGES:
        yield from _remove_by_age(pass_, pile, pass_.settings.age)
        with pass_.store.read() as tx:
            crowded = tx.retention.find_tasks_over_limit(pile, max(pass_.settings.runs, FEWEST_MESSAGES))
        for task_id in crowded:
            yield from _remove_by_count(pass_, pile, task_id)


def remove_old_audit_entries(pass_: RetentionPass) -> Iterator[None]:
    """Remove old entries of the audit log, and the tokens that have been dead for as long."""
    span = max(AUDIT_AGE, pass_.settings.age)
    yield from _remove_by_age(pass_, "changes", span)
    yield from _repeat_until_done(pass_, lambda tx: tx.retention.remove_tokens(pass_.ago(span), BATCH) < BATCH)


def remove_old_guard_records(pass_: RetentionPass) -> Iterator[None]:
    """Remove what the gate and the judging of refusals no longer read."""
    yield from _repeat_until_done(
        pass_, lambda tx: tx.retention.remove_starts(pass_.ago(START_RECORD_AGE), BATCH) < BATCH
    )
    with pass_.store.read() as tx:
        obsolete = tx.retention.find_unused_grants()
    for grant_id in obsolete:
        with pass_.store.write() as tx:
            tx.retention.remove_grant_records(grant_id)
        pass_.other_writes += 1
        yield


def purge_deleted_tasks(pass_: RetentionPass) -> Iterator[None]:
    """Remove for good the tasks that were deleted long enough ago, with all their history."""
    with pass_.store.read() as tx:
        due = set(tx.retention.find_removable_tasks(pass_.ago(DELETED_TASK_AGE)))
        # A run further down a chain still asks whether the task has recovered.
        due -= {task_id for run in (tx.runs.list_live() if due else ()) for task_id, _ in run.extras.incidents}
    for task_id in due:
        while not _purge_batch(pass_, task_id):
            yield
        yield


def _purge_batch(pass_: RetentionPass, task_id: str) -> bool:
    """Remove a batch of a deleted task's rows and files, and return whether there is no more to do."""
    with pass_.store.write() as tx:
        if not tx.retention.find_removable_tasks(pass_.ago(DELETED_TASK_AGE), task_id):
            return True
        runs = tx.run_retention.list_for_task(task_id, BATCH)
        tx.run_retention.remove([run.id for run in runs])
        if is_gone := not runs and tx.retention.remove_task_records(task_id, BATCH):
            task = tx.tasks.get_by_ids([task_id])[task_id]
            tx.audit.add([AuditEntry(task.owner, None, None, None, SCHEDULER, "purged", tx.now, {"name": task.name})])
            tx.retention.remove_task(task_id)
        last_run = tx.feed.get_last_seqs()[0]
    pass_.other_writes += 1
    remove_files(pass_, runs)
    # If the very last run has gone, its number is given out again.
    pass_.cursor.measured = min(pass_.cursor.measured, last_run)
    if is_gone:
        run_dirs.remove(pass_.home.notes(task_id))
        run_dirs.remove(pass_.home.task_temp(task_id))
        pass_.store.run_files.remove_stored([task_id])
        pass_.removed["deleted task"] += 1
    return is_gone


def _remove_by_age(pass_: RetentionPass, pile: PrunedTable, span: timedelta) -> Iterator[None]:
    return _remove_in_batches(
        pass_, pile, lambda tx, after: tx.retention.find_older(pile, pass_.ago(span), pass_.now, after, BATCH)
    )


def _remove_by_count(pass_: RetentionPass, pile: PrunedTable, task_id: str) -> Iterator[None]:
    limit = max(pass_.settings.runs, FEWEST_MESSAGES)
    return _remove_in_batches(
        pass_, pile, lambda tx, after: tx.retention.find_excess(pile, task_id, limit, after, BATCH)
    )


def _remove_in_batches(
    pass_: RetentionPass, pile: PrunedTable, find: Callable[[Transaction, int], list[int]]
) -> Iterator[None]:
    after = 0
    while True:
        with pass_.store.read() as tx:
            if not (found := find(tx, after)):
                return
        with pass_.store.write() as tx:
            tx.retention.remove(pile, found)
        after = found[-1]
        pass_.other_writes += 1
        yield


def _repeat_until_done(pass_: RetentionPass, remove_batch: Callable[[Transaction], bool]) -> Iterator[None]:
    """Call `remove_batch` in one transaction after another, until it says that it has removed the last."""
    while True:
        with pass_.store.write() as tx:
            if remove_batch(tx):
                return
        pass_.other_writes += 1
        yield
