"""Prints a chain of tasks, or of runs, as a tree."""

from collections.abc import Callable
from typing import TypeVar

from remit.cli.render.formatting import format_state, format_status
from remit.cli.terminal import Span, Terminal
from remit.control.queries.chains import ChainTree
from remit.model.ids import shorten_id
from remit.model.messages.wording import format_run_duration
from remit.model.run import Run
from remit.model.task import Task

T = TypeVar("T")


def print_task_tree(out: Terminal, root: ChainTree[Task]) -> None:
    _print_branch(out, root, _format_task)


def print_run_tree(out: Terminal, root: ChainTree[Run]) -> None:
    _print_branch(out, root, _format_run)


def _format_task(task: Task) -> list[Span]:
    definition = task.definition
    triggers = [
        definition.schedule,
        definition.after and definition.after.condition_in_words,
        definition.events_in_words,
        definition.approval and "once allowed",
    ]
    return [
        (task.name, "bold"),
        "  ",
        format_state(task),
        (f"  {'; '.join(map(str, filter(None, triggers))) or 'by hand'}", "dim"),
    ]


def _format_run(run: Run) -> list[Span]:
    return [
        (run.task, "bold"),
        "  ",
        format_status(run),
        (f"  run {shorten_id(run.id)}  {format_run_duration(run)}".rstrip(), "dim"),
    ]


def _print_branch(
    out: Terminal,
    branch: ChainTree[T],
    format_node: Callable[[T], list[Span]],
    prefix: str = "",
    child_prefix: str = "",
) -> None:
    """Print a node after `prefix`, and then its descendants, whose lines all start with `child_prefix`."""
    out.print_line((prefix, "dim"), *format_node(branch.node))
    for child in branch.children:
        is_last = child is branch.children[-1]
        _print_branch(
            out,
            child,
            format_node,
            child_prefix + ("└─ " if is_last else "├─ "),
            child_prefix + ("   " if is_last else "│  "),
        )
