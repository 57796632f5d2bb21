"""Limits what the answer to a change reveals to an actor who may change things but not read them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, TypedDict

from remit.control.session import Session
from remit.model.definition import AgentWork, Definition
from remit.model.delivery import DeliveryStatus
from remit.model.errors import BadInput, Refused, RemitError
from remit.model.outcome import Status
from remit.model.task import State


class BriefTaskDocument(TypedDict):
    id: str
    name: str
    state: State
    revision: int


class BriefRunDocument(TypedDict):
    id: str
    task: str
    task_id: str
    status: Status
    reason: str | None


class BriefUndoingDocument(TypedDict):
    run: str
    partial: bool


class BriefDeliveryDocument(TypedDict):
    id: str
    status: DeliveryStatus


class BriefSecretDocument(TypedDict):
    name: str


DocumentKind = Literal["task", "run", "undoing", "delivery", "secret"]
BRIEF_FORMS: dict[DocumentKind, type] = {
    "task": BriefTaskDocument,
    "run": BriefRunDocument,
    "undoing": BriefUndoingDocument,
    "delivery": BriefDeliveryDocument,
    "secret": BriefSecretDocument,
}
"""The keys that such an actor gets of each document: enough to see that the change took effect, and make the next."""
_SAFE_CODES = {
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
        "key-reused",
    ),
}
"""The codes of the errors that quote nothing of a definition, a grant or a receipt."""


def disclose_document(session: Session, kind: DocumentKind, document: Mapping[str, Any]) -> dict[str, Any]:
    """Give the whole document to an actor who may read, and its brief form to any other."""
    return dict(document) if session.may_read else {key: document[key] for key in BRIEF_FORMS[kind].__annotations__}


@contextmanager
def hide_error_details(session: Session, subject: str, *, of: type[RemitError] = RemitError) -> Iterator[None]:
    """Replace the message of an error of type `of`, which may quote a grant or a receipt, if the actor may not read.

    The error keeps its code.
    """
    try:
        yield
    except (BadInput, Refused) as error:
        if isinstance(error, of) and not session.may_read and error.code not in _SAFE_CODES:
            error.message = f"That cannot be done to {subject[:80]}. Only a token with schedule.read is told why."
        raise


@contextmanager
def mask_earlier_values(session: Session, earlier: Definition | None) -> Iterator[None]:
    """Mask a task's earlier workspace and model in an error about its new keys, if the actor may not read."""
    try:
        yield
    except BadInput as error:
        if earlier and not session.may_read:
            if not earlier.repository and earlier.workspace != "/":
                error.message = error.message.replace(earlier.workspace, "WORKSPACE")
            if isinstance(earlier.work, AgentWork):
                for part in (part for model in earlier.work.models for part in model.split(":", 1) if part):
                    error.message = error.message.replace(part, "MODEL")
        raise
