"""Asks a worker on the node that has a run's files to undo it, and waits for the answer."""

import time

from remit import presence
from remit.control.session import Session
from remit.model.errors import Refused
from remit.model.ids import short
from remit.model.run import Run
from remit.runfiles.undo import Step
from remit.store.shared import shared
from remit.store.undoings import PATIENCE_SECONDS

_POLL_SECONDS = 0.1


def undo_on(session: Session, node: str, run: Run, actor: str | None) -> list[Step]:
    """With no actor, only the plan."""
    absent = Refused(
        f"The files of run {short(run.id)} are on another machine, and no worker there answers. "
        "Start one there, or undo it there.",
        code="worker-absent",
    )
    if not _is_attended(session, node):
        raise absent
    with session.store.beside() as tx:
        wish_id = shared(tx).undoings.ask(node, run.id, actor)
    answer, deadline = None, time.monotonic() + PATIENCE_SECONDS
    try:
        while answer is None and time.monotonic() < deadline and _is_attended(session, node):
            time.sleep(_POLL_SECONDS)
            with session.store.read() as tx:
                answer = shared(tx).undoings.answer_to(wish_id)
    finally:
        with session.store.beside() as tx:
            is_withdrawn = shared(tx).undoings.close(wish_id)
    if answer is None:
        begun = f"A worker began to undo run {short(run.id)}, and has not said how far it got. Undo it again."
        raise absent if is_withdrawn or not actor else Refused(begun, code="worker-absent")
    if error := answer.get("error"):
        raise Refused(error["message"], code=error["code"])
    return [Step(**step) for step in answer["steps"]]


def _is_attended(session: Session, node: str) -> bool:
    with session.store.read() as tx:
        return any(each.node == node and presence.is_present(session.home, each) for each in tx.workers.all())
