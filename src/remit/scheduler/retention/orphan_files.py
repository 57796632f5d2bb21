"""Files in the home that no row accounts for, as a crash leaves them. Only names that Remit gives out are touched."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress

from remit import worker_wakeup
from remit.home import TASK_TEMP
from remit.model.ids import is_id, new_id
from remit.model.wording import counted
from remit.model.worker import Role, Worker
from remit.runfiles import attempt_dir, layout, run_dirs
from remit.runfiles.mirrors import last_used, mirror_held, mirror_under
from remit.runfiles.task_temp import TaskTemp
from remit.scheduler.retention.runs import is_measured
from remit.scheduler.retention.settings import PAGE, STRAYS, UNUSED_MIRRORS, Pass
from remit.store.collections.history import Entry

log = logging.getLogger(__name__)

_SHELVES_AT_LEAST, _RUNS_AT_LEAST = 2, 5_000
"""In one review. A small home is gone through each time, and one of a million runs in five or six days."""
_MOST_WATCHED = 500
"""In one folder, which keeps the ledger small. The rest wait their turn."""


def among_runs(this: Pass) -> Iterator[None]:
    """It also measures each shelf afresh, so that no error in the ledger lasts."""
    ledger, seen = this.ledger, 0
    for done in range(len(run_dirs.SHELVES)):
        if done >= _SHELVES_AT_LEAST and seen >= _RUNS_AT_LEAST:
            return
        shelf, size = run_dirs.SHELVES[ledger.next_shelf % len(run_dirs.SHELVES)], 0
        if not ledger.next_shelf:
            ledger.round_began, ledger.rested_on = this.believed.timestamp(), []
        unknown: set[str] = set()
        for ids in _pages(run_dirs.runs_on(this.home, shelf)):
            with this.store.read() as tx:
                known = tx.history.named(ids)
            size += sum(run_dirs.size_of(this.home, run.id) for run in known if is_measured(this, run))
            needed = filter(None, (mirror_under(this.home, each) for each in ids))
            ledger.rested_on = sorted({*ledger.rested_on, *needed})
            absent = set(ids) - {run.id for run in known}
            unknown |= _follow_the_store(this, known, absent) if this.store.is_shared else absent
            seen += len(ids)
            yield
        yield from _watch(this, f"runs/{shelf}", unknown)
        ledger.sizes[shelf] = size
        ledger.next_shelf = (ledger.next_shelf + 1) % len(run_dirs.SHELVES)
        if not ledger.next_shelf:
            _drop_mirrors(this)


def _follow_the_store(this: Pass, known: list[Entry], absent: set[str]) -> set[str]:
    """Remove the folders of runs that another node has taken off the record. Gives the others, which are strays.

    A store that has never heard of a folder's task may be the wrong one.
    """
    for run in known:
        run_dirs.label(this.home, run.id, run.task_id)
    labels = {run_id: task_id for run_id in absent if (task_id := run_dirs.labelled_task(this.home, run_id))}
    with this.store.read() as tx:
        tasks = tx.leftovers.known_tasks(set(labels.values()))
    for run_id in (gone := {run_id for run_id, task_id in labels.items() if task_id in tasks}):
        run_dirs.remove(run_dirs.folder_of(this.home, run_id))
    return absent - gone


def _drop_mirrors(this: Pass) -> None:
    """After a whole round, which has seen every branch but those made lately. It is fetched afresh if it is wanted."""
    home, cutoff = this.home, this.ledger.round_began - UNUSED_MIRRORS.total_seconds()
    for name in filter(str.isalnum, set(run_dirs.names_in(home.mirrors)) - set(this.ledger.rested_on)):
        with suppress(OSError):
            with mirror_held(home, name, wait=False) as folder:
                if last_used(home, name) >= cutoff:
                    continue
                folder.rename(aside := layout.scratch(home) / f"mirror-{new_id()}")  # so that no half of it is left
            run_dirs.remove(aside)


def elsewhere(this: Pass) -> Iterator[None]:
    home = this.home
    unknown: set[str] = set()
    for ids in _pages(list(filter(is_id, run_dirs.names_in(home.root / "notes")))):
        with this.store.read() as tx:
            unknown |= set(ids) - tx.leftovers.known_tasks(ids)
        yield
    yield from _watch(this, "notes", unknown)
    for names in _pages(run_dirs.names_in(layout.scratch(home))):
        with this.store.read() as tx:
            in_use = {run.id for run in tx.history.named(names) if not run.finished_at}
            leases = {attempt.lease for attempt in tx.attempts.open()} if tx.is_shared else set()
        for name in set(names) - in_use:
            if not is_id(last := name.rpartition("-")[2]) or last in leases:
                continue
            if this.store.is_shared and name.startswith(attempt_dir.PREFIXES):
                run_dirs.remove(layout.scratch(home) / name)
            else:
                run_dirs.remove_if_left(layout.scratch(home) / name)
            yield
    for name in filter(is_id, run_dirs.names_in(home.workers)):
        if not worker_wakeup.is_present(home, Worker(name, Role.RUN, 0.0)):
            run_dirs.remove_if_left(home.workers / name)


def task_temps(this: Pass) -> Iterator[None]:
    """Ages out the /tmp of tasks that no longer run, and removes that of those that are gone."""
    for ids in _pages(list(filter(is_id, run_dirs.names_in(this.home.root / TASK_TEMP)))):
        with this.store.read() as tx:
            known = tx.leftovers.known_tasks(ids)
        for task_id in ids:
            if task_id in known:
                TaskTemp(this.home.task_temp(task_id)).age_out(time.time())
            else:
                run_dirs.remove_if_left(this.home.task_temp(task_id))
            yield


def _watch(this: Pass, place: str, unknown: set[str]) -> Iterator[None]:
    """A stray's time runs from when it is first seen as one. How old its files are says nothing of that."""
    folder, before = this.home.root / place, this.ledger.strays.pop(place, {})
    if not unknown:
        return
    now = max(this.now.timestamp(), this.ledger.believed)
    watched = {name: since for name, since in before.items() if name in unknown}
    if new := sorted(unknown - set(watched))[: _MOST_WATCHED - len(watched)]:
        found = counted(len(new), "folder")
        log.warning("The store knows nothing of %s in %s, to be removed in %d days.", found, folder, STRAYS.days)
    this.ledger.strays[place] = watched = watched | dict.fromkeys(new, now)
    for name in [name for name, since in watched.items() if since <= this.ago(STRAYS).timestamp()]:
        run_dirs.remove(folder / name)
        del watched[name]
        this.other_writes += 1
        log.warning("Removed %s, which the store has known nothing of for %d days.", folder / name, STRAYS.days)
        yield


def _pages(names: list[str]) -> Iterator[list[str]]:
    return (names[start : start + PAGE] for start in range(0, len(names), PAGE))
