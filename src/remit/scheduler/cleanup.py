"""Clears up after an attempt whose runner cannot."""

import os
from contextlib import suppress

from remit.home import Home
from remit.model.fast_dataclass import fast_replace
from remit.model.outcome import Outcome, Reason
from remit.model.run import Attempt
from remit.runfiles.attempt_dir import AttemptDir
from remit.runfiles.disk_space import room_in
from remit.runfiles.progress import read_progress
from remit.runfiles.scratch import Scratch
from remit.runfiles.task_temp import TaskTemp
from remit.runfiles.undo.changes import changes_in
from remit.runfiles.undo.journal import read_record
from remit.sandbox.processes.tree import end_marked
from remit.store import Store, StoreUnavailable
from remit.store.identity import StoreReplaced


def cut_off_unless_settled(store: Store, home: Home, attempt: Attempt, reason: Reason) -> Outcome:
    """Whoever settled it has cleared up, and what bears the run's name now is its next attempt."""
    if _is_settled(store, attempt):
        return Outcome(reason)
    outcome = _cut_off(home, attempt, reason, f"REMIT_RUN_ID={attempt.run_id}")
    return fast_replace(outcome, warnings=tuple(_make_room(store, home, attempt)))


def cut_off_in_berth(berth: Home, attempt: Attempt, reason: Reason, *, has_lapsed: bool) -> Outcome:
    """A shared store may be out of reach, and is not asked. There, each attempt's notes have a path of their own."""
    mark = f"REMIT_NOTES={berth.notes('')}" if has_lapsed else f"REMIT_RUN_ID={attempt.run_id}"
    return _cut_off(berth, attempt, reason, mark)


def left_by(store: Store, home: Home, attempt: Attempt) -> Outcome:
    """For the attempt of a worker that is lost, which may have been on another node."""
    if not store.is_shared:
        return cut_off_unless_settled(store, home, attempt, Reason.WORKER_LOST)
    berth = AttemptDir(home.root, attempt.run_id, attempt.lease)
    outcome = cut_off_in_berth(berth, attempt, Reason.WORKER_LOST, has_lapsed=False)
    sandbox, usage = store.run_files.progress(attempt)
    berth.clear()
    return fast_replace(outcome, sandbox=sandbox, usage=usage, warnings=tuple(_make_room(store, home, attempt)))


def _cut_off(home: Home, attempt: Attempt, reason: Reason, mark: str) -> Outcome:
    """End whatever is left of the run's processes, and say as much as is known."""
    end_marked(mark)
    (scratch := Scratch(home, run_id := attempt.run_id)).remove()
    with suppress(OSError):
        os.unlink(scratch.short_link)
    sandbox, usage = read_progress(home.progress(run_id))
    return Outcome(reason, sandbox=sandbox, usage=usage, changes=changes_in(read_record(home.undo(run_id)), None))


def _make_room(store: Store, home: Home, attempt: Attempt) -> list[str]:
    """Its task's /tmp or cache could otherwise keep every run from starting."""
    if room_in(home.root).holds_starts:
        with suppress(StoreUnavailable):
            with store.read() as tx:
                run = tx.runs.by_ids([attempt.run_id]).get(attempt.run_id)
            return TaskTemp(home.task_temp(run.task_id)).make_room() if run else []
    return []


def _is_settled(store: Store, attempt: Attempt) -> bool:
    try:
        with store.read() as tx:
            return attempt.lease not in tx.queue.leased([attempt.run_id])
    except StoreUnavailable as error:
        return isinstance(error, StoreReplaced)  # whoever has the new store settles it
