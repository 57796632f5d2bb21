"""Files in the home that no row accounts for, as a crash leaves them. Only names that Remit gives out are touched."""

from collections.abc import Iterator

from remit import presence
from remit.model.ids import is_id
from remit.model.worker import Role, Worker
from remit.runfiles import layout, shelves
from remit.scheduler.retention.runs import is_measured
from remit.scheduler.retention.terms import PAGE, Pass

_SHELVES_AT_LEAST, _RUNS_AT_LEAST = 2, 5_000
"""In one review. A small home is gone through each time, and one of a million runs in five or six days."""


def among_runs(this: Pass) -> Iterator[None]:
    """It also measures each shelf afresh, so that no error in the ledger lasts."""
    ledger, seen = this.ledger, 0
    for done in range(len(shelves.SHELVES)):
        if done >= _SHELVES_AT_LEAST and seen >= _RUNS_AT_LEAST:
            return
        shelf, size = shelves.SHELVES[ledger.next_shelf % len(shelves.SHELVES)], 0
        for ids in _pages(shelves.runs_on(this.home, shelf)):
            with this.store.read() as tx:
                known = tx.history.named(ids)
            size += sum(shelves.size_of(this.home, run.id) for run in known if is_measured(this, run))
            for stray in set(ids) - {run.id for run in known}:
                shelves.remove_if_left(shelves.folder_of(this.home, stray))
            seen += len(ids)
            yield
        ledger.sizes[shelf] = size
        ledger.next_shelf = (ledger.next_shelf + 1) % len(shelves.SHELVES)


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
