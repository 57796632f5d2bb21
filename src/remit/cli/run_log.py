"""What a sweep did, as lines of text or as events."""

from collections.abc import Iterator
from typing import Any

from remit.cli.render import words
from remit.model.ids import short
from remit.model.outcome import Status
from remit.model.run import Run
from remit.model.wording import seconds_taken, took
from remit.scheduler.sweep_result import SweepResult


def lines_of(sweep: SweepResult) -> list[str]:
    finished = [
        f"{short(run.id)}  {run.task} {words.status(run)[0]}{f' in {took(run)}' if run.started_at else ''}"
        for run in sweep.finished
    ]
    going = [*((run, "will be tried again") for run in sweep.retrying), *((run, "started") for run in sweep.started)]
    return [*finished, *(f"{short(run.id)}  {run.task} {what}" for run, what in going)]


def events_of(sweep: SweepResult) -> Iterator[dict[str, Any]]:
    """Only ids, names and fixed words: nothing that a run printed."""
    for name, runs in (("finished", sweep.finished), ("retrying", sweep.retrying), ("started", sweep.started)):
        for run in runs:
            yield {"event": f"run-{name}", **_fields(run), **({} if name == "started" else _ending(run))}


def _fields(run: Run) -> dict[str, Any]:
    known = {"run": run.id, "task": run.task, "owner": run.owner, "trigger": run.trigger}
    return known | {"attempt": run.attempts or None, "status": run.status}


def _ending(run: Run) -> dict[str, Any]:
    outcome, seconds = run.outcome or run.so_far, seconds_taken(run)
    return {
        "level": "warning" if run.status.is_failure or run.status is Status.MISSED else "info",
        "reason": outcome and outcome.reason and outcome.reason.word,
        "seconds": seconds and round(seconds, 3),
        "missed_count": run.missed_count or None,
    }
