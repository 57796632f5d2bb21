"""A bar on standard error for work on many items. It shows only at a terminal, and leaves nothing behind."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_FEWEST = 200
"""Fewer are done before a bar could be read."""


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with how many items are done, and of how many."""
    at_terminal = sys.stderr is not None and sys.stderr.isatty()
    with ExitStack() as stack:

        @cache
        def shown() -> "tuple[Progress, TaskID]":
            bar = stack.enter_context(_bar())
            return bar, bar.add_task(label)

        def report(done: int, total: int) -> None:
            if at_terminal and total >= _FEWEST:
                bar, task = shown()
                bar.update(task, completed=done, total=total)

        yield report


def _bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
