"""Clears up after an attempt whose runner cannot."""

from remit.home import Home
from remit.model.outcome import Outcome, Reason
from remit.runfiles.scratch import Scratch
from remit.runfiles.usage import read_usage
from remit.sandbox.tree import end_strays


def cut_off(home: Home, run_id: str, reason: Reason) -> Outcome:
    """End whatever is left of the run's processes, and say as much as is known."""
    end_strays(run_id)
    Scratch(home, run_id).remove()
    return Outcome(reason, usage=read_usage(home.usage(run_id)))
