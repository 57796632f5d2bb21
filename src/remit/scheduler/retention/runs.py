"""Runs, by count, by age and by the room that their files take. Rows go first, so a crash leaves only strays."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from remit.model.run import Trigger
from remit.runfiles import run_dirs
from remit.scheduler.retention.settings import BATCH, KEYS, PAGE, Pass
from remit.store import Transaction
from remit.store.collections.history import Entry
from remit.transitions.children import CHAIN_KEY


def take_in(this: Pass) -> Iterator[None]:
    """Measure the runs that have finished since the last pass, and hold their tasks to the count."""
    ledger, counted = this.ledger, set[str]()
    waiting = list(ledger.unfinished)
    while True:
        again, waiting = waiting[:PAGE], waiting[PAGE:]
        with this.store.read() as tx:
            page = tx.history.at(again) if again else tx.history.after(ledger.measured, PAGE)
            tasks = {run.task_id for run in page if run.finished_at} - counted
            crowded = tx.history.crowded(this.settings.runs, tasks) if tasks else []
        if not page and not again:
            return
        for task_id in crowded:
            yield from _trim(this, task_id)
        counted |= tasks
        for run in page:
            if run.finished_at:
                _count(this, run, run_dirs.size_of(this.home, run.id))
        ledger.unfinished = sorted({*ledger.unfinished} - {*again} | {run.seq for run in page if not run.finished_at})
        ledger.measured = max([ledger.measured, *(run.seq for run in page)])
        yield
        if not again and len(page) < PAGE:  # or a busy scheduler would keep us here
            return


def by_count(this: Pass) -> Iterator[None]:
    with this.store.read() as tx:
        crowded = tx.history.crowded(this.settings.runs)
    for task_id in crowded:
        yield from _trim(this, task_id)


def by_age(this: Pass) -> Iterator[None]:
    """Whole pages of old runs that must stay are not looked at again until the next review."""
    cutoff = this.ago(this.settings.age)
    while True:
        with this.store.read() as tx:
            page = tx.history.after(this.ledger.aged, BATCH)
        remove(this, [run for run in page if run.finished_at and run.finished_at < cutoff])
        if len(page) < BATCH or cutoff <= page[-1].created_at <= this.now:
            return
        this.ledger.aged = page[-1].seq
        yield


def by_disk(this: Pass) -> Iterator[None]:
    """Oldest first, of those that have files. One that must stay on record loses its transcript and artifacts."""
    ledger = this.ledger
    while (excess := sum(ledger.sizes.values()) - this.settings.disk) > 0:
        with this.store.read() as tx:
            page = tx.history.after(ledger.spared, BATCH)
            spare = tx.history.unneeded([run.seq for run in page])
        chosen = []
        for run in spare:
            if excess > 0 and is_measured(this, run) and (size := run_dirs.size_of(this.home, run.id)):
                chosen.append(run)
                excess -= size
        for run in set(chosen) - set(remove(this, chosen)):
            before = run_dirs.size_of(this.home, run.id)
            run_dirs.strip(this.home, run.id)
            _count(this, run, run_dirs.size_of(this.home, run.id) - before)
        if len(page) < BATCH:
            return
        ledger.spared = (page if excess > 0 else chosen)[-1].seq
        yield


def is_measured(this: Pass, run: Entry) -> bool:
    return run.seq <= this.ledger.measured and run.seq not in this.ledger.unfinished


def remove_files(this: Pass, gone: Sequence[Entry]) -> None:
    for run in gone:
        if is_measured(this, run):
            _count(this, run, -run_dirs.size_of(this.home, run.id))
        run_dirs.remove(run_dirs.folder_of(this.home, run.id))
    this.store.run_files.remove_stored([run.id for run in gone])
    this.removed["run"] += len(gone)


def _trim(this: Pass, task_id: str) -> Iterator[None]:
    after = 0
    while True:
        with this.store.read() as tx:
            page = tx.history.excess(task_id, this.settings.runs, after, this.ago(KEYS), BATCH)
        remove(this, page)
        yield
        if len(page) < BATCH:
            return
        after = page[-1].seq


def remove(this: Pass, runs: Sequence[Entry]) -> list[Entry]:
    """Those of them that may go."""
    if not runs:
        return []
    with this.store.read() as tx:  # first, so that an idle pass never takes the lock
        if not (runs := removable(this, tx, runs)):
            return []
    with this.store.write() as tx:
        gone, slots = removable(this, tx, runs), defaultdict(list)
        for run in gone:
            if run.slot:
                slots[run.owner, run.task_id].append((run.slot, run.slot))
        tx.spent_slots.add(slots, tx.now)
        tx.history.remove([run.id for run in gone])
    remove_files(this, gone)
    return gone


def removable(this: Pass, tx: Transaction, runs: Sequence[Entry]) -> list[Entry]:
    found = tx.history.removable([run.seq for run in runs], this.ago(KEYS))
    turns = {(run.owner, run.origin, run.task_id) for run in found if run.trigger is Trigger.CHAIN}
    kept = {_turn_in_incident(tx, *each) for each in turns}
    return [run for run in found if run.id not in kept]


def _turn_in_incident(tx: Transaction, owner: str, parent_name: str, child_id: str) -> str | None:
    """The run by which a child is known to have had its turn, while its parent's incident lasts."""
    parent = tx.tasks.by_names(owner, [parent_name]).get(parent_name)
    turn = tx.runs.last_keyed(child_id, f"{CHAIN_KEY}{parent.incident.id}:") if parent and parent.incident else None
    return turn.id if turn else None


def _count(this: Pass, run: Entry, size: int) -> None:
    if size:
        shelf = run_dirs.shelf_of(run.id)
        this.ledger.sizes[shelf] = max(0, this.ledger.sizes.get(shelf, 0) + size)
