"""`remit enable`, `pause`, `resume`, `revoke` and `delete`, which change tasks' states."""

from collections.abc import Callable
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.guidance import report_change, report_changes
from remit.cli.options import Json, Name, Revision, Yes, complete_task
from remit.cli.terminal import Terminal
from remit.control import lifecycle
from remit.control.session import Session
from remit.model.errors import BadInput
from remit.model.task import Task

_Names = Annotated[
    list[str], typer.Argument(metavar="NAME...", help="Tasks' names or ids.", autocompletion=complete_task)
]


def _make_command(use_case: Callable[[Session, lifecycle.Targets], list[Task]], verb: str) -> Callable[..., None]:
    """Make a command that calls a use case on some tasks, and reports each in a sentence that starts with `verb`."""

    def command(names: _Names, revision: Revision = None, yes: Yes = False, as_json: Json = False) -> None:
        """If one of the tasks cannot be changed, none is."""
        session = open_session()
        _report(Terminal(as_json), session, names, use_case(session, _make_targets(names, revision)), verb)

    return command


enable = _make_command(lifecycle.enable_tasks, "Enabled")
pause = _make_command(lifecycle.pause_tasks, "Paused")
resume = _make_command(lifecycle.resume_tasks, "Resumed")


def revoke(name: Name, revision: Revision = None, yes: Yes = False, as_json: Json = False) -> None:
    session = open_session()
    report_change(Terminal(as_json), session, lifecycle.revoke(session, name, revision), "Revoked the grant of")


def delete(names: _Names, revision: Revision = None, yes: Yes = False, as_json: Json = False) -> None:
    """All of them are deleted, or none. A run that is going is left to finish. The names can be used again."""
    session, out = open_session(), Terminal(as_json)
    tasks = lifecycle.find_tasks_to_delete(session, _make_targets(names, revision))
    if not yes:
        listed = ", ".join(task.name for task in tasks)
        subject = listed if len(tasks) == 1 else f"these {len(tasks):,} tasks: {listed}"
        stopping = ", ".join(task.name for task in lifecycle.find_dependants(session, tasks).stopping)
        effect = f" Nothing would then start {stopping}." if stopping else ""
        out.require_yes(f"Delete {subject}?{effect} This cannot be undone.", "Nothing was deleted.")
    deleted = lifecycle.delete_tasks(session, {task.id: task.revision.number for task in tasks})
    _report(out, session, names, deleted, "Deleted")


def _make_targets(names: list[str], revision: int | None) -> lifecycle.Targets:
    if revision is not None and len(names) != 1:
        raise BadInput("--revision goes with one task's name.")
    return dict.fromkeys(names, revision)


def _report(out: Terminal, session: Session, names: list[str], tasks: list[Task], verb: str) -> None:
    """Report the changes. How many names were typed decides whether JSON is one task or an array."""
    if len(names) == 1:
        report_change(out, session, tasks[0], verb)
    else:
        report_changes(out, session, tasks, verb)
