"""A progress bar on standard error, which shows only at a terminal and is erased when the work is done."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_MIN_ITEMS = 200
"""Work on fewer items gets no bar, since it is done before one could be read."""


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function that updates the bar, given the number of items done and their total."""
    at_terminal = sys.stderr is not None and sys.stderr.isatty()
    with ExitStack() as stack:

        @cache
        def start_bar() -> "tuple[Progress, TaskID]":
            bar = stack.enter_context(_build_bar())
            return bar, bar.add_task(label)

        def report(done: int, total: int) -> None:
            if at_terminal and total >= _MIN_ITEMS:
                bar, task = start_bar()
                bar.update(task, completed=done, total=total)

        yield report


def _build_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
