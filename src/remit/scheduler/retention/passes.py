"""One pass. It deals with what is new, which is cheap when nothing is. Once an hour it reviews the rest."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from remit.config import Retention
from remit.home import Home
from remit.model.wording import counted
from remit.runfiles.locks import folder_lock
from remit.runfiles.retention_cursor import Ledger
from remit.scheduler.retention import orphan_files, records, runs, stored_files
from remit.scheduler.retention.settings import Pass
from remit.store import Store, StoreUnavailable

log = logging.getLogger(__name__)

PASS_SECONDS = 5.0
"""Of work that lasts. What is left waits for the next pass, so that a tick ends, and a backup gets its turn."""
_REVIEW_SECONDS = 3600
_CHORES: dict[str, Callable[[Pass], Iterator[None]]] = {
    "count": runs.by_count,
    "messages": records.messages,
    "audit": records.audit,
    "guards": records.guards,
    "deleted tasks": records.deleted_tasks,
    "strays": orphan_files.elsewhere,
    "temp": orphan_files.task_temps,
    "shelves": orphan_files.among_runs,
    "stored strays": stored_files.strays,
}
_ON_ITS_OWN_DISK = ("strays", "temp", "shelves")


def make_pass(
    store: Store, home: Home, settings: Retention, go_on: Callable[[float], bool], *, own_disk_only: bool = False
) -> bool:
    """`go_on` is asked after each batch, with the seconds that it took. False if the pass was cut short.

    With `own_disk_only`, nothing is removed from the store, whatever the settings say.
    """
    # Another worker's pass has the lock, or a backup, which must find the files of every run in its copy of the store.
    with suppress(BlockingIOError, StoreUnavailable), folder_lock(home.root / "runs", wait=False):
        this = _begin(store, home, settings, own_disk_only)
        try:
            return _work(this, go_on)
        finally:
            this.ledger.write(home)
            if gone := [counted(count, noun) for noun, count in this.removed.items() if count]:
                log.info("Retention removed %s.", " and ".join(gone))
    return True


def _work(this: Pass, go_on: Callable[[float], bool]) -> bool:
    """Looking through what must stay does not count, or a pass might be cut short at the same place for ever."""
    spent, progress, began = 0.0, this.progress, time.monotonic()
    for _ in _batches(this):
        took = time.monotonic() - began
        if this.progress != progress:
            this.ledger.write(this.home)
            spent, progress = spent + took, this.progress
        if not go_on(took) or spent > PASS_SECONDS:
            return False
        began = time.monotonic()
    return True


def _begin(store: Store, home: Home, settings: Retention, own_disk_only: bool) -> Pass:
    now = store.clock()
    if (ledger := Ledger.read(home)) is None:
        with store.read() as tx:
            ledger = Ledger.begun(min(now, tx.leftovers.last_change_at() or now), now)
    policy = repr(settings) if settings.model_fields_set else ""
    policy = ledger.policy if own_disk_only else policy
    if policy != ledger.policy or (
        not _chores_left(ledger, own_disk_only) and abs(now.timestamp() - ledger.reviewed) >= _REVIEW_SECONDS
    ):
        ledger.policy, ledger.reviewed, ledger.chores = policy, now.timestamp(), list(_CHORES)
        ledger.aged = ledger.spared = 0
    return Pass(store, home, settings, ledger, now, ledger.follow(now), own_disk_only)


def _chores_left(ledger: Ledger, own_disk_only: bool) -> list[str]:
    """The others stay on the list, for a server that has the same home."""
    return [name for name in ledger.chores if name in _ON_ITS_OWN_DISK or not own_disk_only]


def _batches(this: Pass) -> Iterator[None]:
    if not this.own_disk_only:
        for step in (runs.take_in, runs.by_age, stored_files.by_disk if this.store.is_shared else runs.by_disk):
            yield from step(this)
    for name in _chores_left(this.ledger, this.own_disk_only):
        if chore := _CHORES.get(name):
            yield from chore(this)
        this.ledger.chores.remove(name)
