"""Removes runs' files from a shared store.

Servers need not take turns: each decides from one view of the store, so all choose the same.
"""

from collections.abc import Iterator
from datetime import timedelta

from remit.scheduler.retention.pass_state import BATCH, PAGE, RetentionPass
from remit.scheduler.retention.runs import find_removable, remove_runs
from remit.store import Transaction
from remit.store.collections.run_retention import RunRecord
from remit.store.files import FileKind

_STRIPPED_KINDS = (FileKind.TRANSCRIPT, FileKind.ARTIFACT)
_UNFINISHED_UPLOAD_AGE = timedelta(hours=1)
_PAGES_AT_ONCE = 20


def remove_by_size(pass_: RetentionPass) -> Iterator[None]:
    """Remove the oldest runs that have files, until the stored files fit the limit.

    A run that must stay on record loses its transcript and artifacts instead.
    """
    while True:
        with pass_.store.read() as tx:
            chosen, spared, has_more = _choose_runs(pass_, tx)
        for start in range(0, len(chosen), BATCH):
            batch = chosen[start : start + BATCH]
            if staying := set(batch) - set(remove_runs(pass_, batch)):
                with pass_.store.write_concurrently() as tx:
                    tx.files.remove_for_holders(
                        [run.id for run in tx.run_retention.list_with_removable_files([run.seq for run in staying])],
                        *_STRIPPED_KINDS,
                    )
                pass_.other_writes += 1
            yield
        pass_.cursor.spared = spared
        if not has_more:
            return
        yield


def _choose_runs(pass_: RetentionPass, tx: Transaction) -> tuple[list[RunRecord], int, bool]:
    """Choose the runs whose files are to go.

    Also returns the last run that need not be looked at again before the next full check, and whether to go on.
    """
    excess, chosen, after = tx.files.sum_run_bytes() - pass_.settings.disk, list[RunRecord](), pass_.cursor.spared
    for _ in range(_PAGES_AT_ONCE):
        if excess <= 0:
            break
        page = tx.run_retention.list_after(after, PAGE)
        whole = tx.files.sum_bytes_by_run([run.id for run in page])
        unneeded = tx.run_retention.list_with_removable_files([run.seq for run in page if whole.get(run.id)])
        frees = tx.files.sum_bytes_by_run([run.id for run in unneeded], *_STRIPPED_KINDS)
        frees |= {run.id: whole[run.id] for run in find_removable(pass_, tx, unneeded)}
        for run in unneeded:
            if excess > 0 and frees.get(run.id):
                chosen.append(run)
                excess -= frees[run.id]
        if len(page) < PAGE:
            return chosen, after, False
        after = page[-1].seq if excess > 0 else after
    return chosen, after, excess > 0


def remove_orphans(pass_: RetentionPass) -> Iterator[None]:
    """Remove the stored files that belong to no run or task."""
    while pass_.store.is_shared:
        with pass_.store.read() as tx:
            found = tx.files.find_orphan_holders(tx.now - _UNFINISHED_UPLOAD_AGE, BATCH)
        if not found:
            return
        with pass_.store.write_concurrently() as tx:
            tx.files.remove_for_holders(found)
        pass_.other_writes += 1
        yield
