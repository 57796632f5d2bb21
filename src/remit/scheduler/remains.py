"""Clears up after an attempt whose runner cannot."""

from remit.home import Home
from remit.model.outcome import Outcome, Reason
from remit.runfiles.changes import changes_in
from remit.runfiles.journal import read_record
from remit.runfiles.progress import read_progress
from remit.runfiles.scratch import Scratch
from remit.sandbox.tree import end_marked

WORKER_MARK = "REMIT_WORKER_ID"
"""In each runner's environment, so that another worker can find it."""


def end_runners(worker_id: str) -> None:
    """A frozen worker's runners would go on, and an agent's would start new commands."""
    end_marked(f"{WORKER_MARK}={worker_id}")


def cut_off(home: Home, run_id: str, reason: Reason) -> Outcome:
    """End whatever is left of the run's processes, and say as much as is known."""
    end_marked(f"REMIT_RUN_ID={run_id}")
    Scratch(home, run_id).remove()
    sandbox, usage = read_progress(home.progress(run_id))
    return Outcome(reason, sandbox=sandbox, usage=usage, changes=changes_in(read_record(home.undo(run_id)), None))
