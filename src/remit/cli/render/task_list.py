"""Prints the table of `remit list`, and the warning about tasks that differ from their manifests."""

import shlex
from collections.abc import Mapping, Sequence

from remit.cli.render.formatting import format_from_now, format_last_run, format_state
from remit.cli.terminal import Line, Terminal
from remit.control.queries.inspect import Overview
from remit.control.tasks.drift import Drift, Kind
from remit.model.advice import Command, next_step
from remit.model.task import Task
from remit.model.wording import counted


def print_task_table(out: Terminal, overviews: Sequence[Overview], drifts: Mapping[str, Drift]) -> None:
    """Print a table of tasks. `drifts` is by task id, and adds a column only if it is not empty."""

    def drift_cells(task: Task) -> list[Line]:
        return [(drifts[task.id].kind, "yellow") if task.id in drifts else "-"] if drifts else []

    out.print_table(
        ("name", "state", *(["drift"] if drifts else []), "next run", "last run", "schedule"),
        [
            (
                (overview.task.name, "bold"),
                format_state(overview.task),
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
    sources = {task.source or "" for task in tasks if drifts[task.id].kind is not Kind.FILE_GONE}
    command = (
        Command("apply", options=f"--dry-run {shlex.quote(*sources)}")
        if len(sources) == 1
        else Command("show", tasks[0].name)
    )
    have_drifted = "has drifted from its manifest" if len(tasks) == 1 else "have drifted from their manifests"
    out.print_warning(f"{counted(len(tasks), 'task')} {have_drifted}. " + next_step("To see how", command))


def _format_next_run(task: Task) -> Line:
    if task.next_run_at is None:
        return "-"
    when = format_from_now(task.next_run_at)
    if when.endswith("ago"):
        return f"overdue by {when.removesuffix(' ago')}", "yellow"
    return f"{task.next_run_at.astimezone():%a %H:%M:%S}".removesuffix(":00") + f" ({when})"
