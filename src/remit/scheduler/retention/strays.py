"""Files in the home that no row accounts for, as a crash leaves them. Only names that Remit gives out are touched."""

from collections.abc import Iterator
from contextlib import suppress

from remit import presence
from remit.model.ids import is_id, new_id
from remit.model.worker import Role, Worker
from remit.runfiles import layout, shelves
from remit.runfiles.mirrors import last_used, mirror_held, mirror_under
from remit.scheduler.retention.runs import is_measured
from remit.scheduler.retention.terms import PAGE, UNUSED_MIRRORS, Pass

_SHELVES_AT_LEAST, _RUNS_AT_LEAST = 2, 5_000
"""In one review. A small home is gone through each time, and one of a million runs in five or six days."""


def among_runs(this: Pass) -> Iterator[None]:
    """It also measures each shelf afresh, so that no error in the ledger lasts."""
    ledger, seen = this.ledger, 0
    for done in range(len(shelves.SHELVES)):
        if done >= _SHELVES_AT_LEAST and seen >= _RUNS_AT_LEAST:
            return
        shelf, size = shelves.SHELVES[ledger.next_shelf % len(shelves.SHELVES)], 0
        if not ledger.next_shelf:
            ledger.round_began, ledger.rested_on = this.believed.timestamp(), []
        for ids in _pages(shelves.runs_on(this.home, shelf)):
            with this.store.read() as tx:
                known = tx.history.named(ids)
            size += sum(shelves.size_of(this.home, run.id) for run in known if is_measured(this, run))
            needed = filter(None, (mirror_under(this.home, run.id) for run in known))
            ledger.rested_on = sorted({*ledger.rested_on, *needed})
            for stray in set(ids) - {run.id for run in known}:
                shelves.remove_if_left(shelves.folder_of(this.home, stray))
            seen += len(ids)
            yield
        ledger.sizes[shelf] = size
        ledger.next_shelf = (ledger.next_shelf + 1) % len(shelves.SHELVES)
        if not ledger.next_shelf:
            _drop_mirrors(this)


def _drop_mirrors(this: Pass) -> None:
    """After a whole round, which has seen every branch but those made lately. It is fetched afresh if it is wanted."""
    home, cutoff = this.home, this.ledger.round_began - UNUSED_MIRRORS.total_seconds()
    for name in filter(str.isalnum, set(shelves.names_in(home.mirrors)) - set(this.ledger.rested_on)):
        with suppress(OSError):
            with mirror_held(home, name, wait=False) as folder:
                if last_used(home, name) >= cutoff:
                    continue
                folder.rename(aside := layout.scratch(home) / f"mirror-{new_id()}")  # so that no half of it is left
            shelves.remove(aside)


def elsewhere(this: Pass) -> Iterator[None]:
    home = this.home
    for ids in _pages(list(filter(is_id, shelves.names_in(home.root / "notes")))):
        with this.store.read() as tx:
            known = tx.leftovers.known_tasks(ids)
        for stray in set(ids) - known:
            shelves.remove_if_left(home.notes(stray))
        yield
    for names in _pages(shelves.names_in(layout.scratch(home))):
        with this.store.read() as tx:
            in_use = {run.id for run in tx.history.named(names) if not run.finished_at}
        for name in set(names) - in_use:
            if is_id(name.rpartition("-")[2]):
                shelves.remove_if_left(layout.scratch(home) / name)
                yield
    for name in filter(is_id, shelves.names_in(home.workers)):
        if not presence.is_present(home, Worker(name, Role.RUN, 0.0)):
            shelves.remove_if_left(home.workers / name)


def _pages(names: list[str]) -> Iterator[list[str]]:
    return (names[start : start + PAGE] for start in range(0, len(names), PAGE))
