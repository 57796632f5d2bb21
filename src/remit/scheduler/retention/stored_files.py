"""The files in a shared store. Servers need not take turns: each decides from one view, so all choose the same."""

from collections.abc import Iterator
from datetime import timedelta

from remit.scheduler.retention.runs import removable, remove
from remit.scheduler.retention.settings import BATCH, PAGE, Pass
from remit.store import Transaction
from remit.store.collections.history import Entry
from remit.store.files import Kind

_STRIPPED = (Kind.TRANSCRIPT, Kind.ARTIFACT)
_DRAFTS = timedelta(hours=1)
_PAGES_AT_ONCE = 20


def by_disk(this: Pass) -> Iterator[None]:
    """Oldest first, of those that have files. One that must stay on record loses its transcript and artifacts."""
    while True:
        with this.store.read() as tx:
            chosen, spared, has_more = _choose(this, tx)
        for start in range(0, len(chosen), BATCH):
            batch = chosen[start : start + BATCH]
            if staying := set(batch) - set(remove(this, batch)):
                with this.store.beside() as tx:
                    tx.files.discard([run.id for run in tx.history.unneeded([run.seq for run in staying])], *_STRIPPED)
                this.other_writes += 1
            yield
        this.ledger.spared = spared
        if not has_more:
            return
        yield


def _choose(this: Pass, tx: Transaction) -> tuple[list[Entry], int, bool]:
    """The runs, the last that need not be looked at again before the next review, and whether to go on."""
    excess, chosen, after = tx.files.total() - this.settings.disk, list[Entry](), this.ledger.spared
    for _ in range(_PAGES_AT_ONCE):
        if excess <= 0:
            break
        page = tx.history.after(after, PAGE)
        whole = tx.files.sizes([run.id for run in page])
        spare = tx.history.unneeded([run.seq for run in page if whole.get(run.id)])
        frees = tx.files.sizes([run.id for run in spare], *_STRIPPED)
        frees |= {run.id: whole[run.id] for run in removable(this, tx, spare)}
        for run in spare:
            if excess > 0 and frees.get(run.id):
                chosen.append(run)
                excess -= frees[run.id]
        if len(page) < PAGE:
            return chosen, after, False
        after = page[-1].seq if excess > 0 else after
    return chosen, after, excess > 0


def strays(this: Pass) -> Iterator[None]:
    while this.store.is_shared:
        with this.store.read() as tx:
            found = tx.files.strays(tx.now - _DRAFTS, BATCH)
        if not found:
            return
        with this.store.beside() as tx:
            tx.files.discard(found)
        this.other_writes += 1
        yield
