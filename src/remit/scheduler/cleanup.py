"""Cleans up after an attempt whose runner or worker is gone, and makes its outcome from the files that it left."""

import os
from contextlib import suppress

from remit.home import Home
from remit.model.fast_dataclass import fast_replace
from remit.model.outcome import Outcome, Reason
from remit.model.run import Attempt
from remit.runfiles.attempt_home import AttemptHome
from remit.runfiles.disk_space import measure_disk
from remit.runfiles.progress import read_progress
from remit.runfiles.scratch import Scratch
from remit.runfiles.task_temp import TaskTemp
from remit.runfiles.undo.changes import summarize_changes
from remit.runfiles.undo.journal import read_undo_record
from remit.sandbox.processes.tree import kill_by_environment
from remit.store import Store, StoreUnavailable
from remit.store.identity import StoreReplaced


def clean_up_unless_settled(store: Store, home: Home, attempt: Attempt, reason: Reason) -> Outcome:
    """Clean up after an attempt in this home, and return its outcome.

    Nothing is touched if it has been settled. Whoever did that has cleaned up, and what bears the run's name by now
    belongs to its next attempt.
    """
    if _is_settled(store, attempt):
        return Outcome(reason)
    outcome = _clean_up(home, attempt, reason, f"REMIT_RUN_ID={attempt.run_id}")
    return fast_replace(outcome, warnings=tuple(_make_room(store, home, attempt)))


def clean_up_attempt_dir(attempt_home: Home, attempt: Attempt, reason: Reason, *, has_lapsed: bool) -> Outcome:
    """Clean up after an attempt of a shared store, which has a folder of its own, and return its outcome.

    The store may be out of reach, and is not asked. If the lease has lapsed, the run's next attempt may have started,
    so the processes are found by the path of their notes, which is this attempt's alone.
    """
    mark = f"REMIT_NOTES={attempt_home.notes('')}" if has_lapsed else f"REMIT_RUN_ID={attempt.run_id}"
    return _clean_up(attempt_home, attempt, reason, mark)


def clean_up_after_lost_worker(store: Store, home: Home, attempt: Attempt) -> Outcome:
    """Clean up after the attempt of a lost worker, which may have been on another node, and return its outcome."""
    if not store.is_shared:
        return clean_up_unless_settled(store, home, attempt, Reason.WORKER_LOST)
    attempt_home = AttemptHome(home.root, attempt.run_id, attempt.lease)
    outcome = clean_up_attempt_dir(attempt_home, attempt, Reason.WORKER_LOST, has_lapsed=False)
    sandbox, usage = store.run_files.read_progress(attempt)
    attempt_home.clear()
    return fast_replace(outcome, sandbox=sandbox, usage=usage, warnings=tuple(_make_room(store, home, attempt)))


def _clean_up(home: Home, attempt: Attempt, reason: Reason, mark: str) -> Outcome:
    """End the processes that have `mark` in their environment, and build an outcome from as much as is known."""
    kill_by_environment(mark)
    (scratch := Scratch(home, run_id := attempt.run_id)).remove()
    with suppress(OSError):
        os.unlink(scratch.short_link)
    sandbox, usage = read_progress(home.progress(run_id))
    return Outcome(
        reason, sandbox=sandbox, usage=usage, changes=summarize_changes(read_undo_record(home.undo(run_id)), None)
    )


def _make_room(store: Store, home: Home, attempt: Attempt) -> list[str]:
    """Trim the task's /tmp and cache if the disk is full, or they could keep every run from starting."""
    if measure_disk(home.root).is_full:
        with suppress(StoreUnavailable):
            with store.read() as tx:
                run = tx.runs.get_by_ids([attempt.run_id]).get(attempt.run_id)
            return TaskTemp(home.task_temp(run.task_id)).make_room() if run else []
    return []


def _is_settled(store: Store, attempt: Attempt) -> bool:
    try:
        with store.read() as tx:
            return attempt.lease not in tx.queue.get_leased([attempt.run_id])
    except StoreUnavailable as error:
        return isinstance(error, StoreReplaced)  # whoever has the new store settles it
