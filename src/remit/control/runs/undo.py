"""Use cases for undoing the changes that an agent's run made to files. Only a person does this.

The files are on the node where each attempt ran. Another node is asked through the store, and a worker there acts.
"""

import time
from dataclasses import dataclass

from remit import worker_wakeup
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.advice import Command, step_then
from remit.model.errors import Refused
from remit.model.ids import shorten_id
from remit.model.notices import AuditEntry
from remit.model.outcome import FileChanges, Status
from remit.model.run import Run
from remit.runfiles.undo.restore import UndoStep
from remit.store.shared_transaction import as_shared
from remit.store.undo_requests import UNDO_TIMEOUT_SECONDS
from remit.transitions.undo import undo_on_this_node

_POLL_SECONDS = 0.1
_NO_RECORD = "The record of its changes is not in Remit's home."


@dataclass(frozen=True)
class UndoResult:
    """What an undo did, or would do, to each path that a run changed."""

    run: Run
    steps: list[UndoStep]
    gaps: tuple[str, ...]
    """Sentences about changes that were not recorded, and so cannot be undone."""

    def paths(self, action: str) -> list[str]:
        """List the paths whose step has this action."""
        return [step.path for step in self.steps if step.action == action]

    @property
    def count(self) -> int:
        """How many paths the undo puts back or removes."""
        return sum(step.is_a_change for step in self.steps)

    @property
    def is_partial(self) -> bool:
        """Whether anything that the run changed stays, or may stay, as it is."""
        return bool(self.gaps or self.paths("leave"))

    def require_effect(self) -> "UndoResult":
        """Return this result, or raise Refused if there was something to put back and none of it was."""
        if self.is_partial and not self.count:
            left = (f"{step.path} was left alone: {step.why}." for step in self.steps if step.action == "leave")
            raise Refused(f"Nothing was put back. {next(left, None) or self.gaps[0]}", code="not-undone")
        return self


@needs(Scope.READ)
def plan_undo(session: Session, prefix: str) -> UndoResult:
    """Return what undoing a run would do, without changing anything."""
    return _undo_on_all_nodes(session, prefix, None)


@needs(Scope.APPROVE)
def undo_run(session: Session, prefix: str) -> UndoResult:
    """Put back the files that a run changed."""
    return _undo_on_all_nodes(session, prefix, session.actor.name)


@needs(Scope.READ)
def find_last_undo(session: Session, run: Run) -> AuditEntry | None:
    """Find the audit entry of a run's latest undo, if it is among its task's recent entries."""
    with session.store.read() as tx:
        return tx.audit.find_last_undo(run)


def _undo_on_all_nodes(session: Session, prefix: str, actor: str | None) -> UndoResult:
    """Undo a run on each node where it had an attempt. With no `actor`, only plan the undo."""
    run, nodes = _find_undoable_run(session, prefix)
    steps: list[UndoStep] = []
    for node in nodes:
        if node is None or node == worker_wakeup.get_node_id(session.home):
            steps += undo_on_this_node(session.store, run.id, actor)
        else:
            steps += undo_on_node(session, node, run, actor)
    changes = (run.outcome and run.outcome.changes) or FileChanges()
    is_lost = not steps and any("/.git/objects/" not in file.path for file in changes.files)
    return UndoResult(run, steps, (*changes.gaps, _NO_RECORD) if is_lost else changes.gaps)


def _find_undoable_run(session: Session, prefix: str) -> tuple[Run, list[str | None]]:
    """Find a run that can be undone, and return it with the nodes of its attempts, latest first."""
    with session.store.read() as tx:
        run = session.find_run(tx, prefix)
        is_agent = tx.tasks.get_revision(run.task_id, run.revision).definition.is_agent
        attempts = tx.attempts.list_for_runs([run.id])
    if run.outcome is None:
        hint = step_then("Wait, or", Command("cancel", shorten_id(run.id)))
        raise Refused(f"Run {shorten_id(run.id)} has not finished. " + hint, code="live")
    if not is_agent:
        raise Refused(f"{run.task} is a shell task. Only an agent's changes are kept for undo.", code="no-undo")
    nodes = list(dict.fromkeys(attempt.node for attempt in reversed(attempts)))
    # A receipt has only what the node that settled the run could see.
    may_be_unlisted = any(attempt.node and attempt.status is Status.AMBIGUOUS for attempt in attempts) or nodes[1:]
    if run.outcome.changes is None and not may_be_unlisted:
        raise Refused(f"Run {shorten_id(run.id)} changed no files, so there is nothing to undo.", code="no-undo")
    return run, nodes


def undo_on_node(session: Session, node: str, run: Run, actor: str | None) -> list[UndoStep]:
    """Ask a worker on another node to undo a run, and wait for its answer. With no `actor`, it only plans."""
    absent = Refused(
        f"The files of run {shorten_id(run.id)} are on another machine, and no worker there answers. "
        "Start one there, or undo it there.",
        code="worker-absent",
    )
    if not _has_live_worker(session, node):
        raise absent
    with session.store.write_concurrently() as tx:
        request_id = as_shared(tx).undo_requests.add(node, run.id, actor)
    answer, deadline = None, time.monotonic() + UNDO_TIMEOUT_SECONDS
    try:
        while answer is None and time.monotonic() < deadline and _has_live_worker(session, node):
            time.sleep(_POLL_SECONDS)
            with session.store.read() as tx:
                answer = as_shared(tx).undo_requests.get_answer(request_id)
    finally:
        with session.store.write_concurrently() as tx:
            is_withdrawn = as_shared(tx).undo_requests.remove(request_id)
    if answer is None:
        begun = f"A worker began to undo run {shorten_id(run.id)}, and has not said how far it got. Undo it again."
        raise absent if is_withdrawn or not actor else Refused(begun, code="worker-absent")
    if error := answer.get("error"):
        raise Refused(error["message"], code=error["code"])
    return [UndoStep(**step) for step in answer["steps"]]


def _has_live_worker(session: Session, node: str) -> bool:
    with session.store.read() as tx:
        return any(
            worker.node == node and worker_wakeup.is_present(session.home, worker) for worker in tx.workers.list_all()
        )
