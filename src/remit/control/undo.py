"""Putting back what an agent's run changed. Only a person does this."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from remit.control.session import Session, needs
from remit.model.actor import Scope
from remit.model.errors import Refused
from remit.model.ids import short
from remit.model.outcome import Changes
from remit.model.run import Run
from remit.runfiles.journal import Record, read_record
from remit.runfiles.undo import Step, carry_out_undo, plan_undo


@dataclass(frozen=True)
class Undoing:
    run: Run
    steps: list[Step]
    gaps: tuple[str, ...]

    def paths(self, action: str) -> list[str]:
        return [step.path for step in self.steps if step.action == action]


@needs(Scope.READ)
def plan(session: Session, prefix: str) -> Undoing:
    run, changes = _undoable(session, prefix)
    return Undoing(run, plan_undo(*_record(session, run)), changes.gaps)


@needs(Scope.APPROVE)
def undo(session: Session, prefix: str) -> Undoing:
    run, changes = _undoable(session, prefix)
    done = Undoing(run, carry_out_undo(*_record(session, run)), changes.gaps)
    if count := len(done.paths("restore")) + len(done.paths("remove")):
        with session.store.write() as tx:
            session.record(tx, session.find(tx, run.task_id), "undid", run=run.id, paths=count)
    return done


def _record(session: Session, run: Run) -> tuple[Record, Callable[[str], bool]]:
    """With the paths that the person may write to today."""
    return read_record(session.home.undo(run.id)), partial(session.person.may_grant_path, write=True)


def _undoable(session: Session, prefix: str) -> tuple[Run, Changes]:
    with session.store.read() as tx:
        run = session.find_run(tx, prefix)
        is_agent = tx.tasks.revision(run.task_id, run.revision).definition.is_agent
    if run.outcome is None:
        raise Refused(f"Run {short(run.id)} has not finished. Wait, or: remit cancel {short(run.id)}", code="live")
    if not is_agent:
        raise Refused(f"{run.task} is a shell task. Only an agent's changes are kept for undo.", code="no-undo")
    if run.outcome.changes is None:
        raise Refused(f"Run {short(run.id)} changed no files, so there is nothing to undo.", code="no-undo")
    return run, run.outcome.changes
