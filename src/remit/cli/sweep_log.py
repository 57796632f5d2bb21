"""Describes the runs that a sweep finished, retried and started, for a server's text or JSON log."""

from collections.abc import Iterator
from typing import Any

from remit.cli.render.formatting import format_status
from remit.model.ids import shorten_id
from remit.model.messages.wording import format_run_duration, measure_run_seconds
from remit.model.outcome import Status
from remit.model.run import Run
from remit.scheduler.sweep_result import SweepResult


def format_sweep_lines(sweep: SweepResult) -> list[str]:
    """Describe each run of a sweep in a line, for the text log."""
    finished = [
        f"{shorten_id(run.id)}  {run.task} {format_status(run)[0]}"
        + (f" in {format_run_duration(run)}" if run.started_at else "")
        for run in sweep.finished
    ]
    ongoing = [*((run, "will be tried again") for run in sweep.retrying), *((run, "started") for run in sweep.started)]
    return [*finished, *(f"{shorten_id(run.id)}  {run.task} {progress}" for run, progress in ongoing)]


def build_sweep_events(sweep: SweepResult) -> Iterator[dict[str, Any]]:
    """Describe each run of a sweep as an event, for the JSON log.

    An event holds only ids, names and fixed words, and nothing that a run printed.
    """
    for change, runs in (("finished", sweep.finished), ("retrying", sweep.retrying), ("started", sweep.started)):
        for run in runs:
            yield {
                "event": f"run-{change}",
                **_run_fields(run),
                **({} if change == "started" else _outcome_fields(run)),
            }


def _run_fields(run: Run) -> dict[str, Any]:
    identity = {"run": run.id, "task": run.task, "owner": run.owner, "trigger": run.trigger}
    return identity | {"attempt": run.attempts or None, "status": run.status}


def _outcome_fields(run: Run) -> dict[str, Any]:
    outcome, seconds = run.outcome or run.so_far, measure_run_seconds(run)
    return {
        "level": "warning" if run.status.is_failure or run.status is Status.MISSED else "info",
        "reason": outcome and outcome.reason and outcome.reason.word,
        "seconds": seconds and round(seconds, 3),
        "missed_count": run.missed_count or None,
    }
