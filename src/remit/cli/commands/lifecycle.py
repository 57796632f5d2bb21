"""enable, pause, resume, revoke, delete."""

from collections.abc import Callable

from remit.app import open_session
from remit.cli.guidance import report_change
from remit.cli.options import Json, Name, Revision, Yes
from remit.cli.terminal import Terminal
from remit.control import lifecycle
from remit.control.queries import inspect
from remit.control.session import Session
from remit.model.task import Task


def _command(use_case: Callable[[Session, str, int | None], Task], verb: str) -> Callable[..., None]:
    def command(name: Name, revision: Revision = None, yes: Yes = False, as_json: Json = False) -> None:
        session = open_session()
        report_change(Terminal(as_json), session, use_case(session, name, revision), verb)

    return command


enable = _command(lifecycle.enable, "Enabled")
pause = _command(lifecycle.pause, "Paused")
resume = _command(lifecycle.resume, "Resumed")
revoke = _command(lifecycle.revoke, "Revoked the grant of")


def delete(name: Name, revision: Revision = None, yes: Yes = False, as_json: Json = False) -> None:
    """A run that is going is left to finish. The name can be used again."""
    session, out = open_session(), Terminal(as_json)
    task = inspect.task_to_change(session, name, revision)
    if not yes:
        out.require_yes(f"Delete {task.name}? This cannot be undone.", "Nothing was deleted.")
    report_change(out, session, lifecycle.delete(session, task.id, task.revision.number), "Deleted")
