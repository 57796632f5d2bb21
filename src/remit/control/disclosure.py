"""What an actor who may change things, but not read them, is told in answer to a change."""

from collections.abc import Iterator
from contextlib import contextmanager

from remit.control.documents import Document
from remit.control.session import Session
from remit.model.definition import AgentWork, Definition
from remit.model.errors import BadInput, Refused, RemitError

_TOLD = {
    "task": ("id", "name", "state", "revision"),
    "run": ("id", "task", "task_id", "status", "reason"),
    "undoing": ("run", "partial"),
    "delivery": ("id", "status"),
    "secret": ("name",),
}
"""Of each kind of document: enough to know that the change took effect, and to make the next one."""
_PLAIN = {
    *("not-found", "deleted", "stale-revision", "stale-grant", "not-approved", "grant-expired", "wrong-state"),
    *(
        "forbidden",
        "unauthenticated",
        "halted",
        "nothing-missed",
        "recovered",
        "spent",
        "name-taken",
        "live",
        "no-undo",
        "bad-config",
    ),
}
"""The codes of the errors that quote nothing of a definition, a grant or a receipt."""


def disclosed(session: Session, kind: str, document: Document) -> Document:
    return document if session.may_read else {key: document[key] for key in _TOLD[kind]}


@contextmanager
def without_details(session: Session, subject: str, *, of: type[RemitError] = RemitError) -> Iterator[None]:
    """An error keeps its code, but not a message that may quote a grant or a receipt. `of`: only such errors."""
    try:
        yield
    except (BadInput, Refused) as error:
        if isinstance(error, of) and not session.may_read and error.code not in _PLAIN:
            error.message = f"That cannot be done to {subject[:80]}. Only a token with schedule.read is told why."
        raise


@contextmanager
def without_kept_values(session: Session, earlier: Definition | None) -> Iterator[None]:
    """A fault in a task's new keys may quote the workspace or the model that it keeps from its earlier ones."""
    try:
        yield
    except BadInput as error:
        if earlier and not session.may_read:
            if not earlier.repository and earlier.workspace != "/":
                error.message = error.message.replace(earlier.workspace, "WORKSPACE")
            if isinstance(earlier.work, AgentWork):
                for part in filter(None, earlier.work.model.split(":", 1)):
                    error.message = error.message.replace(part, "MODEL")
        raise
