"""Removes files in the home that no row accounts for, as a crash leaves them.

Only names that Remit gives out are touched.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress

from remit import worker_wakeup
from remit.home import TASK_TEMP
from remit.model.ids import is_id, new_id
from remit.model.messages.wording import format_count
from remit.model.worker import Role, Worker
from remit.runfiles import attempt_home, layout, run_dirs
from remit.runfiles.mirrors import find_mirror_of_run, lock_mirror, mirror_last_used_at
from remit.runfiles.task_temp import TaskTemp
from remit.scheduler.retention.pass_state import ORPHAN_AGE, PAGE, UNUSED_MIRROR_AGE, RetentionPass
from remit.scheduler.retention.runs import is_measured
from remit.store.collections.run_retention import RunRecord

log = logging.getLogger(__name__)

_SHARDS_AT_LEAST, _RUNS_AT_LEAST = 2, 5_000
"""The least that one full check covers. So a small home is done each time, and a million runs in five or six days."""
_MOST_TRACKED = 500
"""How many orphans of one folder are tracked, which keeps the cursor small. The rest wait their turn."""


def remove_orphan_run_folders(pass_: RetentionPass) -> Iterator[None]:
    """Look for orphans in the next few shards, the subfolders over which `runs/` is spread.

    Each shard is also measured afresh, so that no error in the cursor lasts.
    """
    cursor, seen = pass_.cursor, 0
    for done in range(len(run_dirs.SHARDS)):
        if done >= _SHARDS_AT_LEAST and seen >= _RUNS_AT_LEAST:
            return
        shard, size = run_dirs.SHARDS[cursor.next_shelf % len(run_dirs.SHARDS)], 0
        if not cursor.next_shelf:
            cursor.round_began, cursor.rested_on = pass_.believed.timestamp(), []
        unknown: set[str] = set()
        for ids in _split_into_pages(run_dirs.list_runs_in_shard(pass_.home, shard)):
            with pass_.store.read() as tx:
                known = tx.run_retention.list_by_ids(ids)
            size += sum(run_dirs.measure_run(pass_.home, run.id) for run in known if is_measured(pass_, run))
            needed = filter(None, (find_mirror_of_run(pass_.home, run_id) for run_id in ids))
            cursor.rested_on = sorted({*cursor.rested_on, *needed})
            absent = set(ids) - {run.id for run in known}
            unknown |= _remove_runs_gone_from_store(pass_, known, absent) if pass_.store.is_shared else absent
            seen += len(ids)
            yield
        yield from _age_out_orphans(pass_, f"runs/{shard}", unknown)
        cursor.sizes[shard] = size
        cursor.next_shelf = (cursor.next_shelf + 1) % len(run_dirs.SHARDS)
        if not cursor.next_shelf:
            _remove_unused_mirrors(pass_)


def _remove_runs_gone_from_store(pass_: RetentionPass, known: list[RunRecord], absent: set[str]) -> set[str]:
    """Remove the folders of runs that another node has taken off the record. Return the other absent ids.

    A store that has never heard of a folder's task may be the wrong one.
    """
    for run in known:
        run_dirs.write_task_label(pass_.home, run.id, run.task_id)
    labels = {run_id: task_id for run_id in absent if (task_id := run_dirs.read_task_label(pass_.home, run_id))}
    with pass_.store.read() as tx:
        tasks = tx.retention.find_existing_tasks(set(labels.values()))
    for run_id in (gone := {run_id for run_id, task_id in labels.items() if task_id in tasks}):
        run_dirs.remove(run_dirs.folder_of(pass_.home, run_id))
    return absent - gone


def _remove_unused_mirrors(pass_: RetentionPass) -> None:
    """Remove the repository mirrors that nothing has needed for long. One that is wanted again is fetched afresh.

    This follows a whole round of the shards, which has seen every kept branch but those made lately.
    """
    home, cutoff = pass_.home, pass_.cursor.round_began - UNUSED_MIRROR_AGE.total_seconds()
    for name in filter(str.isalnum, set(run_dirs.list_names(home.mirrors)) - set(pass_.cursor.rested_on)):
        with suppress(OSError):
            with lock_mirror(home, name, wait=False) as folder:
                if mirror_last_used_at(home, name) >= cutoff:
                    continue
                folder.rename(
                    aside := layout.scratch_folder(home) / f"mirror-{new_id()}"
                )  # so that no half of it is left
            run_dirs.remove(aside)


def remove_other_orphans(pass_: RetentionPass) -> Iterator[None]:
    """Remove what is left of unknown tasks' notes, finished attempts' scratch folders and dead workers' pipes."""
    home = pass_.home
    unknown: set[str] = set()
    for ids in _split_into_pages(list(filter(is_id, run_dirs.list_names(home.root / "notes")))):
        with pass_.store.read() as tx:
            unknown |= set(ids) - tx.retention.find_existing_tasks(ids)
        yield
    yield from _age_out_orphans(pass_, "notes", unknown)
    for names in _split_into_pages(run_dirs.list_names(layout.scratch_folder(home))):
        with pass_.store.read() as tx:
            in_use = {run.id for run in tx.run_retention.list_by_ids(names) if not run.finished_at}
            leases = {attempt.lease for attempt in tx.attempts.list_open()} if tx.is_shared else set()
        for name in set(names) - in_use:
            if not is_id(last := name.rpartition("-")[2]) or last in leases:
                continue
            if pass_.store.is_shared and name.startswith(attempt_home.FOLDER_PREFIXES):
                run_dirs.remove(layout.scratch_folder(home) / name)
            else:
                run_dirs.remove_if_stale(layout.scratch_folder(home) / name)
            yield
    for name in filter(is_id, run_dirs.list_names(home.workers)):
        if not worker_wakeup.is_present(home, Worker(name, Role.RUN, 0.0)):
            run_dirs.remove_if_stale(home.workers / name)


def clean_task_temps(pass_: RetentionPass) -> Iterator[None]:
    """Age out the /tmp of tasks that no longer run, and remove that of those that are gone."""
    for ids in _split_into_pages(list(filter(is_id, run_dirs.list_names(pass_.home.root / TASK_TEMP)))):
        with pass_.store.read() as tx:
            known = tx.retention.find_existing_tasks(ids)
        for task_id in ids:
            if task_id in known:
                TaskTemp(pass_.home.task_temp(task_id)).remove_old_files(time.time())
            else:
                run_dirs.remove_if_stale(pass_.home.task_temp(task_id))
            yield


def _age_out_orphans(pass_: RetentionPass, place: str, unknown: set[str]) -> Iterator[None]:
    """Track the unknown folders in one place, and remove those that have been unknown for long enough.

    An orphan's time runs from when it is first seen as one. How old its files are says nothing of that.
    """
    folder, before = pass_.home.root / place, pass_.cursor.strays.pop(place, {})
    if not unknown:
        return
    now = max(pass_.now.timestamp(), pass_.cursor.believed)
    tracked = {name: since for name, since in before.items() if name in unknown}
    if new := sorted(unknown - set(tracked))[: _MOST_TRACKED - len(tracked)]:
        found = format_count(len(new), "folder")
        log.warning("The store knows nothing of %s in %s, to be removed in %d days.", found, folder, ORPHAN_AGE.days)
    pass_.cursor.strays[place] = tracked = tracked | dict.fromkeys(new, now)
    for name in [name for name, since in tracked.items() if since <= pass_.ago(ORPHAN_AGE).timestamp()]:
        run_dirs.remove(folder / name)
        del tracked[name]
        pass_.other_writes += 1
        log.warning("Removed %s, which the store has known nothing of for %d days.", folder / name, ORPHAN_AGE.days)
        yield


def _split_into_pages(names: list[str]) -> Iterator[list[str]]:
    return (names[start : start + PAGE] for start in range(0, len(names), PAGE))
