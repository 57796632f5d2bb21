"""One pass of retention.

A pass deals with what is new, which is cheap when nothing is, and once an hour checks the rest.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from remit.config import RetentionSection
from remit.home import Home
from remit.model.messages.wording import format_count
from remit.runfiles.locks import folder_lock
from remit.runfiles.retention_cursor import RetentionCursor
from remit.scheduler.retention import orphan_files, records, runs, stored_files
from remit.scheduler.retention.pass_state import RetentionPass
from remit.store import Store, StoreUnavailable

log = logging.getLogger(__name__)

PASS_SECONDS = 5.0
"""How long a pass may spend making progress. The rest waits, so that a tick ends and a backup gets its turn."""
_FULL_CHECK_SECONDS = 3600
_CHORES: dict[str, Callable[[RetentionPass], Iterator[None]]] = {
    "count": runs.remove_by_count,
    "messages": records.remove_old_messages,
    "audit": records.remove_old_audit_entries,
    "guards": records.remove_old_guard_records,
    "deleted tasks": records.purge_deleted_tasks,
    "strays": orphan_files.remove_other_orphans,
    "temp": orphan_files.clean_task_temps,
    "shelves": orphan_files.remove_orphan_run_folders,
    "stored strays": stored_files.remove_orphans,
}
"""The chores of the hourly full check. Their names are stored in the home, with how far the full check has got."""
_OWN_DISK_CHORES = ("strays", "temp", "shelves")


def run_retention_pass(
    store: Store,
    home: Home,
    settings: RetentionSection,
    should_continue: Callable[[float], bool],
    *,
    own_disk_only: bool = False,
) -> bool:
    """Make one pass, and return False if it was cut short.

    `should_continue` is asked after each batch, with the seconds that it took. With `own_disk_only`, nothing is
    removed from the store, whatever the settings say.
    """
    # Another worker's pass has the lock, or a backup, which must find the files of every run in its copy of the store.
    with suppress(BlockingIOError, StoreUnavailable), folder_lock(home.root / "runs", wait=False):
        pass_ = _begin_pass(store, home, settings, own_disk_only)
        try:
            return _run_batches(pass_, should_continue)
        finally:
            pass_.cursor.write(home)
            if gone := [format_count(count, noun) for noun, count in pass_.removed.items() if count]:
                log.info("Retention removed %s.", " and ".join(gone))
    return True


def _run_batches(pass_: RetentionPass, should_continue: Callable[[float], bool]) -> bool:
    """Work until the pass is done or out of time, and return whether it is done.

    Time spent looking through what must stay does not count, or a pass might be cut short at the same place for ever.
    """
    spent, progress, began = 0.0, pass_.progress, time.monotonic()
    for _ in _iterate_batches(pass_):
        took = time.monotonic() - began
        if pass_.progress != progress:
            pass_.cursor.write(pass_.home)
            spent, progress = spent + took, pass_.progress
        if not should_continue(took) or spent > PASS_SECONDS:
            return False
        began = time.monotonic()
    return True


def _begin_pass(store: Store, home: Home, settings: RetentionSection, own_disk_only: bool) -> RetentionPass:
    """Read how far retention has got, and begin a full check if the settings have changed or one is due."""
    now = store.clock()
    if (cursor := RetentionCursor.read(home)) is None:
        with store.read() as tx:
            cursor = RetentionCursor.starting_at(min(now, tx.retention.get_last_change_time() or now), now)
    policy = repr(settings) if settings.model_fields_set else ""
    policy = cursor.policy if own_disk_only else policy
    if policy != cursor.policy or (
        not _chores_left(cursor, own_disk_only) and abs(now.timestamp() - cursor.reviewed) >= _FULL_CHECK_SECONDS
    ):
        cursor.policy, cursor.reviewed, cursor.chores = policy, now.timestamp(), list(_CHORES)
        cursor.aged = cursor.spared = 0
    return RetentionPass(store, home, settings, cursor, now, cursor.advance_clock(now), own_disk_only)


def _chores_left(cursor: RetentionCursor, own_disk_only: bool) -> list[str]:
    """Return the full check's chores that this process can do. Others stay listed, for a server with the same home."""
    return [name for name in cursor.chores if name in _OWN_DISK_CHORES or not own_disk_only]


def _iterate_batches(pass_: RetentionPass) -> Iterator[None]:
    if not pass_.own_disk_only:
        for step in (
            runs.measure_new_runs,
            runs.remove_by_age,
            stored_files.remove_by_size if pass_.store.is_shared else runs.remove_by_size,
        ):
            yield from step(pass_)
    for name in _chores_left(pass_.cursor, pass_.own_disk_only):
        if chore := _CHORES.get(name):
            yield from chore(pass_)
        pass_.cursor.chores.remove(name)
