"""The words for a run's choice of its task's next start."""

from collections.abc import Callable
from datetime import datetime

from remit.model.run import Run
from remit.model.text.durations import format_duration


def describe_next_start(run: Run, format_time: Callable[[datetime], str]) -> str | None:
    """Say what came of a finished run's choice, for its receipt. Return None if it made none."""
    if not (chosen := run.outcome and run.outcome.next_start):
        return None
    return f"{format_time(chosen.at)}: it {describe_choice(run)}" if chosen.at else f"it {describe_choice(run)}"


def describe_choice(run: Run) -> str:
    """Say what a finished run asked for and whether it got that, with the run as the subject of the verb."""
    assert run.outcome and run.outcome.next_start and run.finished_at
    chosen = run.outcome.next_start
    asked = f"asked to start again in {format_duration(chosen.asked)}"
    if not chosen.at:
        return f"{asked}, which did not count" + (f", as {chosen.why_not}" if chosen.why_not else "")
    if (wait := chosen.at - run.finished_at) == chosen.asked:
        return asked
    bound = "shortest" if wait > chosen.asked else "longest"
    return f"{asked}, and got {format_duration(wait)}, the {bound} that `next_run` allows"
