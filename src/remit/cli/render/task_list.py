"""Prints the table of `remit list`, and the warning about tasks that differ from their manifests."""

import shlex
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from remit.cli.render.formatting import format_last_run, format_state
from remit.cli.terminal import Line, Terminal
from remit.control.queries.inspect import TaskOverview
from remit.control.tasks.drift import Drift, DriftKind
from remit.model.advice import Command, next_step
from remit.model.messages.wording import format_count, format_relative_time, format_rough_duration
from remit.model.rules.trouble import Trouble
from remit.model.task import Task


def print_task_table(out: Terminal, overviews: Sequence[TaskOverview], drifts: Mapping[str, Drift]) -> None:
    """Print a table of tasks. `drifts` is by task id, and adds a column only if it is not empty."""

    def drift_cells(task: Task) -> list[Line]:
        return [(drifts[task.id].kind, "yellow") if task.id in drifts else "-"] if drifts else []

    out.print_table(
        ("name", "state", *(["drift"] if drifts else []), "next run", "last run", "schedule"),
        [
            (
                (overview.task.name, "bold"),
                _format_state_and_trouble(overview),
                *drift_cells(overview.task),
                _format_next_run(overview.task),
                format_last_run(overview.last_run.run) if overview.last_run else "-",
                overview.task.definition.triggers_in_words,
            )
            for overview in overviews
        ],
    )


def warn_of_drift(out: Terminal, tasks: Sequence[Task], drifts: Mapping[str, Drift]) -> None:
    """Warn that these tasks differ from their manifests, with a command that shows how."""
    if not tasks:
        return
    sources = {task.source or "" for task in tasks if drifts[task.id].kind is not DriftKind.FILE_GONE}
    command = (
        Command("apply", options=f"--dry-run {shlex.quote(*sources)}")
        if len(sources) == 1
        else Command("show", tasks[0].name)
    )
    have_drifted = "has drifted from its manifest" if len(tasks) == 1 else "have drifted from their manifests"
    out.print_warning(f"{format_count(len(tasks), 'task')} {have_drifted}. " + next_step("To see how", command))


def _format_state_and_trouble(overview: TaskOverview) -> Line:
    state = format_state(overview.task)
    is_in_the_state = overview.trouble in (None, Trouble.STOPPED, Trouble.AUTO_PAUSED)
    return state if is_in_the_state else [state, ", ", (str(overview.trouble), "red")]


def _format_next_run(task: Task) -> Line:
    if task.next_run_at is None:
        return "-"
    now = datetime.now(UTC)
    if (seconds_late := round((now - task.next_run_at).total_seconds())) > 0:
        return f"overdue by {format_rough_duration(seconds_late)}", "yellow"
    clock_time = f"{task.next_run_at.astimezone():%a %H:%M:%S}".removesuffix(":00")
    return f"{clock_time} ({format_relative_time(task.next_run_at, now)})"
