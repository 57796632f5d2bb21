"""The use cases for learning with no extra run: having the next run of approved, unconfined tasks watched."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from remit.control.learning.eligibility import explain_why_not_learnable, require_admin
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.advice import Command, linked_step, next_step
from remit.model.task import Task
from remit.store import Transaction


@dataclass(frozen=True)
class WatchDecision:
    """A task whose next run was asked to be watched, as it is now."""

    task: Task
    why_not: str | None = None
    """Why it is left alone, if it is."""


@needs(Scope.ADMIN)
def watch_next_runs(session: Session, names: Sequence[str] | None) -> list[WatchDecision]:
    """Have the next run of each named task watched, or with `names` None, of every unconfined shell task.

    Nothing is run, and no grant changes. A task that cannot be watched is left alone, and does not hold back the rest.
    """
    with session.store.read() as tx:
        require_admin(session, tx)
        tasks = _find_tasks(session, tx, names)
    chosen = tasks if names is not None else filter(_is_unconfined_shell_task, tasks)
    # Outside the transaction, since this reads the tasks' scripts.
    decisions = [WatchDecision(task, _explain_why_not_watched(session, task, tx.now)) for task in chosen]
    with session.begin_change() as tx:
        current = session.find_tasks_to_change(tx, [decision.task.id for decision in decisions])
        return [_store_decision(session, tx, *pair) for pair in zip(decisions, current, strict=True)]


@needs(Scope.ADMIN)
def stop_watching(session: Session, names: Sequence[str] | None) -> list[WatchDecision]:
    """Take back `watch_next_runs` for the named tasks, or for all. Return those that were to be watched."""
    with session.begin_change() as tx:
        stopped = [replace(task, learns_next=False) for task in _find_tasks(session, tx, names) if task.learns_next]
        tx.tasks.save(stopped)
        for task in stopped:
            session.audit_task_change(tx, task, "unwatched")
        return list(map(WatchDecision, stopped))


def _find_tasks(session: Session, tx: Transaction, names: Sequence[str] | None) -> list[Task]:
    if names is None:
        return tx.tasks.list_for_owner(session.actor.owner)
    return list({task.id: task for task in (session.find_task_to_change(tx, name) for name in names)}.values())


def _is_unconfined_shell_task(task: Task) -> bool:
    return task.definition.permissions.unconfined and not task.definition.is_agent


def _explain_why_not_watched(session: Session, task: Task, now: datetime) -> str | None:
    if not (task.definition.permissions.unconfined or task.definition.is_agent):
        learn = next_step("To learn it again, in one run with all of your rights", Command("learn", task.name))
        return f"{task.name} is confined already. " + learn
    if not (task.grant and task.has_live_grant(now)):
        review = linked_step("Review it first", task.approve_command)
        return f"{task.name} is not approved, so it has no next run. " + review
    return explain_why_not_learnable(session, task, task.grant.authority)


def _store_decision(session: Session, tx: Transaction, decision: WatchDecision, task: Task) -> WatchDecision:
    if task.grant != decision.task.grant:
        return WatchDecision(task, f"{task.name} changed just now, and is left as it is.")
    if not (decision.why_not or task.learns_next):
        tx.tasks.save([task := replace(task, learns_next=True)])
        session.audit_task_change(tx, task, "watched")
    return replace(decision, task=task)
