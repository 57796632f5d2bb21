"""Chains, of tasks and of runs."""

from collections.abc import Callable
from typing import TypeVar

from remit.cli.render import words
from remit.cli.terminal import Span, Terminal
from remit.control.queries.chains import Branch
from remit.model.ids import short
from remit.model.run import Run
from remit.model.task import Task
from remit.model.wording import took

T = TypeVar("T")


def print_task_tree(out: Terminal, root: Branch[Task]) -> None:
    _print(out, root, _task)


def print_run_tree(out: Terminal, root: Branch[Run]) -> None:
    _print(out, root, _run)


def _task(task: Task) -> list[Span]:
    definition = task.definition
    when = [
        definition.schedule,
        definition.after and definition.after.condition,
        definition.events_in_words,
        definition.approval and "once allowed",
    ]
    return [
        (task.name, "bold"),
        "  ",
        words.state(task),
        (f"  {'; '.join(map(str, filter(None, when))) or 'by hand'}", "dim"),
    ]


def _run(run: Run) -> list[Span]:
    return [(run.task, "bold"), "  ", words.status(run), (f"  run {short(run.id)}  {took(run)}".rstrip(), "dim")]


def _print(out: Terminal, branch: Branch[T], label: Callable[[T], list[Span]], stem: str = "", below: str = "") -> None:
    out.say((stem, "dim"), *label(branch.node))
    for child in branch.children:
        is_last = child is branch.children[-1]
        _print(out, child, label, below + ("└─ " if is_last else "├─ "), below + ("   " if is_last else "│  "))
