"""Putting back what an agent's run changed. Only a person does this."""

import time
from dataclasses import dataclass

from remit import worker_wakeup
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.advice import Command, step_then
from remit.model.errors import Refused
from remit.model.ids import short
from remit.model.notices import Change
from remit.model.outcome import Changes, Status
from remit.model.run import Run
from remit.runfiles.undo.restore import UndoStep
from remit.store.shared_transaction import as_shared
from remit.store.undo_requests import UNDO_TIMEOUT_SECONDS
from remit.transitions.undo import undo_here
from remit.worker_wakeup import get_node_id

_LOOKED_THROUGH = 1_000
_NO_RECORD = "The record of its changes is not in Remit's home."


@dataclass(frozen=True)
class Undoing:
    run: Run
    steps: list[UndoStep]
    gaps: tuple[str, ...]

    def paths(self, action: str) -> list[str]:
        return [step.path for step in self.steps if step.action == action]

    @property
    def count(self) -> int:
        """How many paths it puts back or removes."""
        return sum(step.is_a_change for step in self.steps)

    @property
    def is_partial(self) -> bool:
        """Whether anything that the run changed stays, or may stay, as it is."""
        return bool(self.gaps or self.paths("leave"))

    def require_effect(self) -> "Undoing":
        """Raises Refused if there was something to put back, and none of it was."""
        if self.is_partial and not self.count:
            left = (f"{step.path} was left alone: {step.why}." for step in self.steps if step.action == "leave")
            raise Refused(f"Nothing was put back. {next(left, None) or self.gaps[0]}", code="not-undone")
        return self


@needs(Scope.READ)
def plan(session: Session, prefix: str) -> Undoing:
    return _on_its_nodes(session, prefix, None)


@needs(Scope.APPROVE)
def undo(session: Session, prefix: str) -> Undoing:
    return _on_its_nodes(session, prefix, session.actor.name)


@needs(Scope.READ)
def undone(session: Session, run: Run) -> Change | None:
    """When it was last undone, and by whom, if that is among its task's recent history."""
    if not (run.outcome and run.outcome.changes):
        return None
    with session.store.read() as tx:
        recent = tx.audit.list_newest(session.actor.owner, _LOOKED_THROUGH, run.task_id)
    return next((each for each in recent if each.action == "undid" and each.detail["run"] == run.id), None)


def _on_its_nodes(session: Session, prefix: str, actor: str | None) -> Undoing:
    run, nodes = _undoable(session, prefix)
    steps: list[UndoStep] = []
    for node in nodes:
        if node is None or node == get_node_id(session.home):
            steps += undo_here(session.store, run.id, actor)
        else:
            steps += undo_on(session, node, run, actor)
    changes = (run.outcome and run.outcome.changes) or Changes()
    is_lost = not steps and any("/.git/objects/" not in each.path for each in changes.files)
    return Undoing(run, steps, (*changes.gaps, _NO_RECORD) if is_lost else changes.gaps)


def _undoable(session: Session, prefix: str) -> tuple[Run, list[str | None]]:
    """With the nodes of its attempts, latest first."""
    with session.store.read() as tx:
        run = session.find_run(tx, prefix)
        is_agent = tx.tasks.get_revision(run.task_id, run.revision).definition.is_agent
        attempts = tx.attempts.list_for_runs([run.id])
    if run.outcome is None:
        raise Refused(
            (f"Run {short(run.id)} has not finished. " + step_then("Wait, or", Command("cancel", short(run.id)))),
            code="live",
        )
    if not is_agent:
        raise Refused(f"{run.task} is a shell task. Only an agent's changes are kept for undo.", code="no-undo")
    nodes = list(dict.fromkeys(each.node for each in reversed(attempts)))
    # A receipt has only what the node that settled the run could see.
    may_be_unlisted = any(each.node and each.status is Status.AMBIGUOUS for each in attempts) or nodes[1:]
    if run.outcome.changes is None and not may_be_unlisted:
        raise Refused(f"Run {short(run.id)} changed no files, so there is nothing to undo.", code="no-undo")
    return run, nodes


_POLL_SECONDS = 0.1


def undo_on(session: Session, node: str, run: Run, actor: str | None) -> list[UndoStep]:
    """With no actor, only the plan."""
    absent = Refused(
        f"The files of run {short(run.id)} are on another machine, and no worker there answers. "
        "Start one there, or undo it there.",
        code="worker-absent",
    )
    if not _is_attended(session, node):
        raise absent
    with session.store.write_concurrently() as tx:
        wish_id = as_shared(tx).undo_requests.add(node, run.id, actor)
    answer, deadline = None, time.monotonic() + UNDO_TIMEOUT_SECONDS
    try:
        while answer is None and time.monotonic() < deadline and _is_attended(session, node):
            time.sleep(_POLL_SECONDS)
            with session.store.read() as tx:
                answer = as_shared(tx).undo_requests.get_answer(wish_id)
    finally:
        with session.store.write_concurrently() as tx:
            is_withdrawn = as_shared(tx).undo_requests.remove(wish_id)
    if answer is None:
        begun = f"A worker began to undo run {short(run.id)}, and has not said how far it got. Undo it again."
        raise absent if is_withdrawn or not actor else Refused(begun, code="worker-absent")
    if error := answer.get("error"):
        raise Refused(error["message"], code=error["code"])
    return [UndoStep(**step) for step in answer["steps"]]


def _is_attended(session: Session, node: str) -> bool:
    with session.store.read() as tx:
        return any(each.node == node and worker_wakeup.is_present(session.home, each) for each in tx.workers.list_all())
