"""`remit enable`, `pause`, `resume`, `revoke` and `delete`, which change a task's state."""

from collections.abc import Callable

from remit.app import open_session
from remit.cli.guidance import report_change
from remit.cli.options import Json, Name, Revision, Yes
from remit.cli.terminal import Terminal
from remit.control import lifecycle
from remit.control.queries import inspect
from remit.control.session import Session
from remit.model.task import Task


def _make_command(use_case: Callable[[Session, str, int | None], Task], verb: str) -> Callable[..., None]:
    """Make a command that calls a use case on one task, and reports it in a sentence that starts with `verb`."""

    def command(name: Name, revision: Revision = None, yes: Yes = False, as_json: Json = False) -> None:
        session = open_session()
        report_change(Terminal(as_json), session, use_case(session, name, revision), verb)

    return command


enable = _make_command(lifecycle.enable, "Enabled")
pause = _make_command(lifecycle.pause, "Paused")
resume = _make_command(lifecycle.resume, "Resumed")
revoke = _make_command(lifecycle.revoke, "Revoked the grant of")


def delete(name: Name, revision: Revision = None, yes: Yes = False, as_json: Json = False) -> None:
    """A run that is going is left to finish. The name can be used again."""
    session, out = open_session(), Terminal(as_json)
    task = inspect.get_task_to_change(session, name, revision)
    if not yes:
        out.require_yes(f"Delete {task.name}? This cannot be undone.", "Nothing was deleted.")
    report_change(out, session, lifecycle.delete(session, task.id, task.revision.number), "Deleted")
