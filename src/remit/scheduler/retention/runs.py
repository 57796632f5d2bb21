"""Removes runs by count, by age and by the disk space that their files use.

Rows go before files, so a crash leaves only files that no row accounts for, which `orphan_files` removes.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from remit.model.run import Trigger
from remit.model.task import Task
from remit.runfiles import run_dirs
from remit.scheduler.retention.pass_state import BATCH, IDEMPOTENCY_KEY_AGE, PAGE, RetentionPass
from remit.store import Transaction
from remit.store.collections.run_retention import RunRecord
from remit.transitions.children import CHAIN_KEY_PREFIX


def measure_new_runs(pass_: RetentionPass) -> Iterator[None]:
    """Measure newly finished runs, and remove the oldest runs of any of their tasks that has too many."""
    cursor, counted = pass_.cursor, set[str]()
    waiting = list(cursor.unfinished)
    while True:
        rechecked, waiting = waiting[:PAGE], waiting[PAGE:]
        with pass_.store.read() as tx:
            page = (
                tx.run_retention.list_by_seq(rechecked)
                if rechecked
                else tx.run_retention.list_after(cursor.measured, PAGE)
            )
            tasks = {run.task_id for run in page if run.finished_at} - counted
            crowded = tx.run_retention.find_tasks_over_limit(pass_.settings.runs, tasks) if tasks else []
        if not page and not rechecked:
            return
        for task_id in crowded:
            yield from _trim_task(pass_, task_id)
        counted |= tasks
        for run in page:
            if run.finished_at:
                _add_size(pass_, run, run_dirs.measure_run(pass_.home, run.id))
        cursor.unfinished = sorted(
            {*cursor.unfinished} - {*rechecked} | {run.seq for run in page if not run.finished_at}
        )
        cursor.measured = max([cursor.measured, *(run.seq for run in page)])
        yield
        if not rechecked and len(page) < PAGE:  # or a busy scheduler would keep us here
            return


def remove_by_count(pass_: RetentionPass) -> Iterator[None]:
    """Remove the oldest runs of each task that has more than the settings allow."""
    with pass_.store.read() as tx:
        crowded = tx.run_retention.find_tasks_over_limit(pass_.settings.runs)
    for task_id in crowded:
        yield from _trim_task(pass_, task_id)


def remove_by_age(pass_: RetentionPass) -> Iterator[None]:
    """Remove the runs that are too old.

    Whole pages of old runs that must stay are not looked at again until the next hourly full check.
    """
    cutoff = pass_.ago(pass_.settings.age)
    while True:
        with pass_.store.read() as tx:
            page = tx.run_retention.list_after(pass_.cursor.aged, BATCH)
        remove_runs(pass_, [run for run in page if run.finished_at and run.finished_at < cutoff])
        if len(page) < BATCH or cutoff <= page[-1].created_at <= pass_.now:
            return
        pass_.cursor.aged = page[-1].seq
        yield


def remove_by_size(pass_: RetentionPass) -> Iterator[None]:
    """Remove the oldest runs that have files, until the files fit the limit.

    A run that must stay on record loses its transcript and artifacts instead.
    """
    cursor = pass_.cursor
    while (excess := sum(cursor.sizes.values()) - pass_.settings.disk) > 0:
        with pass_.store.read() as tx:
            page = tx.run_retention.list_after(cursor.spared, BATCH)
            unneeded = tx.run_retention.list_with_removable_files([run.seq for run in page])
        chosen = []
        for run in unneeded:
            if excess > 0 and is_measured(pass_, run) and (size := run_dirs.measure_run(pass_.home, run.id)):
                chosen.append(run)
                excess -= size
        for run in set(chosen) - set(remove_runs(pass_, chosen)):
            before = run_dirs.measure_run(pass_.home, run.id)
            run_dirs.remove_transcript_and_artifacts(pass_.home, run.id)
            _add_size(pass_, run, run_dirs.measure_run(pass_.home, run.id) - before)
        if len(page) < BATCH:
            return
        cursor.spared = (page if excess > 0 else chosen)[-1].seq
        yield


def is_measured(pass_: RetentionPass, run: RunRecord) -> bool:
    """Whether the run's files are counted in the cursor's sizes."""
    return run.seq <= pass_.cursor.measured and run.seq not in pass_.cursor.unfinished


def remove_files(pass_: RetentionPass, gone: Sequence[RunRecord]) -> None:
    """Remove the files of runs whose rows have gone."""
    for run in gone:
        if is_measured(pass_, run):
            _add_size(pass_, run, -run_dirs.measure_run(pass_.home, run.id))
        run_dirs.remove(run_dirs.folder_of(pass_.home, run.id))
    pass_.store.run_files.remove_stored([run.id for run in gone])
    pass_.removed["run"] += len(gone)


def _trim_task(pass_: RetentionPass, task_id: str) -> Iterator[None]:
    after = 0
    while True:
        with pass_.store.read() as tx:
            page = tx.run_retention.list_excess(
                task_id, pass_.settings.runs, after, pass_.ago(IDEMPOTENCY_KEY_AGE), BATCH
            )
        remove_runs(pass_, page)
        yield
        if len(page) < BATCH:
            return
        after = page[-1].seq


def remove_runs(pass_: RetentionPass, runs: Sequence[RunRecord]) -> list[RunRecord]:
    """Remove those of these runs that may go, with their files, and return them."""
    if not runs:
        return []
    with pass_.store.read() as tx:  # first, so that an idle pass never takes the lock
        if not (runs := find_removable(pass_, tx, runs)):
            return []
    with pass_.store.write() as tx:
        gone, slots = find_removable(pass_, tx, runs), defaultdict(list)
        for run in gone:
            if run.slot:
                slots[run.owner, run.task_id].append((run.slot, run.slot))
        tx.spent_slots.add(slots, tx.now)
        tx.run_retention.remove([run.id for run in gone])
    remove_files(pass_, gone)
    return gone


def find_removable(pass_: RetentionPass, tx: Transaction, runs: Sequence[RunRecord]) -> list[RunRecord]:
    """Return those of these runs that nothing still depends on."""
    found = tx.run_retention.list_removable([run.seq for run in runs], pass_.ago(IDEMPOTENCY_KEY_AGE))
    child_ids = {run.task_id for run in found if run.trigger is Trigger.CHAIN}
    kept = {_find_child_run_of_incident(tx, child) for child in tx.tasks.get_by_ids(child_ids).values()}
    return [run for run in found if run.id not in kept]


def _find_child_run_of_incident(tx: Transaction, child: Task) -> str | None:
    """Return the id of the run which shows that a child has been fired for its parent's open incident, if any."""
    after = child.definition.after
    parent = tx.tasks.get_by_names(child.owner, [after.task]).get(after.task) if after else None
    child_run = (
        tx.runs.find_latest_by_key_prefix(child.id, f"{CHAIN_KEY_PREFIX}{parent.incident.id}:")
        if parent and parent.incident
        else None
    )
    return child_run.id if child_run else None


def _add_size(pass_: RetentionPass, run: RunRecord, size: int) -> None:
    if size:
        shard = run_dirs.shard_of(run.id)
        pass_.cursor.sizes[shard] = max(0, pass_.cursor.sizes.get(shard, 0) + size)
