"""The list of tasks."""

import shlex
from collections.abc import Mapping, Sequence

from remit.cli.render import words
from remit.cli.terminal import Line, Terminal
from remit.control.queries.inspect import Overview
from remit.control.tasks.drift import Drift, Kind
from remit.model.advice import Command
from remit.model.task import Task
from remit.model.wording import counted


def task_table(out: Terminal, overviews: Sequence[Overview], drifts: Mapping[str, Drift]) -> None:
    def drift(task: Task) -> list[Line]:
        return [(drifts[task.id].kind, "yellow") if task.id in drifts else "-"] if drifts else []

    out.table(
        ("name", "state", *(["drift"] if drifts else []), "next run", "last run", "schedule"),
        [
            (
                (each.task.name, "bold"),
                words.state(each.task),
                *drift(each.task),
                _next(each.task),
                words.last_run(each.last_run.run) if each.last_run else "-",
                each.task.definition.triggers_in_words,
            )
            for each in overviews
        ],
    )


def warn_of_drift(out: Terminal, tasks: Sequence[Task], drifts: Mapping[str, Drift]) -> None:
    if not tasks:
        return
    sources = {task.source or "" for task in tasks if drifts[task.id].kind is not Kind.FILE_GONE}
    how = (
        Command("apply", options=f"--dry-run {shlex.quote(*sources)}")
        if len(sources) == 1
        else Command("show", tasks[0].name)
    )
    have = "has drifted from its manifest" if len(tasks) == 1 else "have drifted from their manifests"
    out.warn(f"{counted(len(tasks), 'task')} {have}. To see how: {how}")


def _next(task: Task) -> Line:
    if task.next_run_at is None:
        return "-"
    when = words.relative(task.next_run_at)
    if when.endswith("ago"):
        return f"overdue by {when.removesuffix(' ago')}", "yellow"
    return f"{task.next_run_at.astimezone():%a %H:%M:%S}".removesuffix(":00") + f" ({when})"
