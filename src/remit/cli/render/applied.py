"""What applying a manifest did."""

from collections.abc import Sequence

from remit.cli.render import words
from remit.cli.terminal import Terminal
from remit.control.propose import Applied


def print_applied(out: Terminal, results: Sequence[Applied]) -> None:
    out.table(
        ("name", "change", "revision", "state"),
        [
            ((each.task.name, "bold"), each.change, str(each.task.revision.number), words.state(each.task))
            for each in results
        ],
    )
    for each in results:
        if each.taken_from:
            out.warn(f"This replaces the {each.task.name} of {each.taken_from}. To keep both, give one another name.")


def warn_of_stopped(out: Terminal, results: Sequence[Applied]) -> None:
    for each in results:
        if each.stopped:
            out.tell(f"{each.task.name} has STOPPED: it changed, and will not run until approved again.", "bold red")
