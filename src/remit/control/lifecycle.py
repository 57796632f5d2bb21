"""Use cases that change a task's state: enabling, pausing, resuming, revoking and deleting it.

Each takes an optional `revision`, and refuses if the task is at another one. Those for several tasks take a map from
each name or id to such a revision, and change all of the tasks or none.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.advice import Command, linked_step, next_step
from remit.model.errors import NotFound, Refused
from remit.model.notices import Notice, NoticeKind
from remit.model.outcome import Reason
from remit.model.proposal import Action
from remit.model.rules.chains import ChainGraph
from remit.model.task import INTERRUPTED, State, Task
from remit.schedule.due import is_spent, next_slot
from remit.store import Transaction
from remit.transitions.finish_runs import apply_grant_expiry, cancel_run, save_task_change, stop_for_attention
from remit.transitions.notices import notify_owner
from remit.transitions.script_changes import require_reviewed_scripts

Targets = Mapping[str, int | None]
"""The names or ids of some tasks, each with the revision that it must be at, if any."""
_Transition = Callable[[Transaction, Task], Task]
"""Returns a task in its new state, or the same object if it is in that state already."""


@dataclass(frozen=True)
class Dependants:
    """The tasks that run after some others, by what deleting those others would do to them."""

    stopping: list[Task]
    """Those that nothing would start any more, however far down the chain."""
    continuing: list[Task]
    """The children that have a schedule or events of their own, by which they would still run."""


@needs(Scope.APPROVE)
def enable(session: Session, name: str, revision: int | None = None) -> Task:
    return _change_state(session, name, revision, "enabled", _enable_task)


@needs(Scope.WRITE)
def pause(session: Session, name: str, revision: int | None = None) -> Task:
    return _change_state(session, name, revision, "paused", _pause_task)


@needs(Scope.WRITE)
def resume(session: Session, name: str, revision: int | None = None) -> Task:
    return _change_state(session, name, revision, "resumed", _resume_task)


@needs(Scope.CANCEL)
def delete(session: Session, name: str, revision: int | None = None) -> Task:
    return _change_state(session, name, revision, "deleted", _delete_task)


@needs(Scope.APPROVE)
def enable_tasks(session: Session, targets: Targets) -> list[Task]:
    return _change_states(session, targets, "enabled", _enable_task)


@needs(Scope.WRITE)
def pause_tasks(session: Session, targets: Targets) -> list[Task]:
    return _change_states(session, targets, "paused", _pause_task)


@needs(Scope.WRITE)
def resume_tasks(session: Session, targets: Targets) -> list[Task]:
    return _change_states(session, targets, "resumed", _resume_task)


@needs(Scope.CANCEL)
def delete_tasks(session: Session, targets: Targets) -> list[Task]:
    return _change_states(session, targets, "deleted", _delete_task)


@needs(Scope.CANCEL)
def find_tasks_to_delete(session: Session, targets: Targets) -> list[Task]:
    """Find the tasks that a person is about to confirm deleting. They are then deleted by these ids and revisions."""
    with session.store.read() as tx, _explain_all_or_none(targets, "deleted"):
        return _find_targets(session, tx, targets)


@needs(Scope.CANCEL)
def find_dependants(session: Session, tasks: Sequence[Task]) -> Dependants:
    """Find what else would stop if these tasks were deleted."""
    found, seen, parents = Dependants([], []), {task.id for task in tasks}, list(tasks)
    with session.store.read() as tx:
        while parents:
            for child in (child for child in tx.tasks.list_children(parents.pop(0)) if child.id not in seen):
                seen.add(child.id)
                if _needs_its_parent(child):
                    found.stopping.append(child)
                    parents.append(child)
                else:
                    found.continuing.append(child)
    return found


@needs(Scope.APPROVE)
def revoke(session: Session, name: str, revision: int | None = None) -> Task:
    """Revoke a task's grants, which makes it a draft again."""
    with session.begin_change() as tx:
        before = session.find_task_to_change(tx, name, revision)
        # A draft can still have a run going, or a pull request waiting, under the grant of an earlier revision.
        latest = tx.grants.get_latest(before.id)  # grants are only ever revoked all together
        if (latest is None or latest.revoked_at) and not tx.runs.list_live_for_task(before.id):
            raise Refused(f"{before.name} is a draft, and has no grant to revoke.", code="not-approved")
        return revoke_grant(session, tx, before)


def revoke_grant(session: Session, tx: Transaction, before: Task, why: str | None = None) -> Task:
    """Revoke all of a task's grants and cancel its started runs, in the caller's transaction.

    Give `why` if someone other than the owner does this. The owner then gets a notice that includes it.
    """
    tx.grants.revoke_all(before.id, tx.now)
    for run in tx.runs.list_live_for_task(before.id):
        if run.attempts or run.trigger.has_own_grant:  # the gate ends the others, which need the task's grant
            cancel_run(tx, run, before, Reason.REVOKED, session.actor.name)
    if before.state is State.DELETED:
        return before
    task = save_task_change(tx, before, before.as_revoked())
    session.audit_task_change(tx, task, "revoked")
    if why:
        message = f"{task.name} has stopped, because its grant was revoked. " + why
        notify_owner(tx, task, [Notice.for_task(task, NoticeKind.ATTENTION, message, tx.now)])
    return task


@needs(Scope.APPROVE)
def enable_ready(session: Session, ids: Sequence[str]) -> None:
    """Enable each of these tasks that is approved and not yet enabled. A paused or stopped one stays so."""
    with session.begin_change() as tx:
        for task in (apply_grant_expiry(tx, session.find_task(tx, task_id)) for task_id in ids):
            if task.state is State.READY:
                enable_unless_spent(session, tx, task)


def enable_unless_spent(session: Session, tx: Transaction, task: Task) -> Task:
    """Enable a task, unless its schedule has no slot left.

    A one-shot task whose time has passed must not hold back the tasks that are enabled along with it.
    """
    return task if is_spent(task.definition, tx.now) else _apply_transition(session, tx, task, "enabled", _enable_task)


def keep_paused(session: Session, tx: Transaction, task: Task) -> Task:
    """Keep a paused task paused under its new grant. If its last grant had expired, it needs attention no longer."""
    had_expired = task.state is State.NEEDS_ATTENTION and task.state_reason == Reason.GRANT_EXPIRED
    if not had_expired:
        return task
    tx.inbox.dismiss_kind(task.id, NoticeKind.ATTENTION, tx.now, session.actor.name)
    return save_task_change(tx, task, task.as_resumed(None, tx.now))


def apply_proposed_action(session: Session, tx: Transaction, task: Task, action: Action, **detail: str) -> Task:
    """Pause, resume or delete a task, as a model has proposed and a person has agreed."""
    transitions = {
        Action.PAUSE: ("paused", _pause_task),
        Action.RESUME: ("resumed", _resume_task),
        Action.CANCEL: ("deleted", _delete_task),
    }
    return _apply_transition(session, tx, task, *transitions[action], **detail)


def sort_children_first(tasks: Sequence[Task]) -> list[Task]:
    """Order tasks so that none raises an alert about losing its parent when it is about to be deleted too."""
    links = ChainGraph({task.name: task.definition.after.task for task in tasks if task.definition.after}, ())
    return sorted(tasks, key=lambda task: -len(links.list_ancestry(task.name)))


def _apply_transition(
    session: Session, tx: Transaction, before: Task, action: str, transition: _Transition, /, **detail: str
) -> Task:
    """Apply a transition, save the task and record `action` in the audit trail. No change of state does nothing."""
    after = transition(tx, before)
    if after is not before:
        after = save_task_change(tx, before, after)
        session.audit_task_change(tx, after, action, **detail)
        if before.state is State.DRAFT:
            tx.inbox.dismiss_kind(after.id, NoticeKind.REMINDER, tx.now, session.actor.name)
        if after.state is not State.PAUSED or action == "resumed":
            tx.inbox.dismiss_kind(after.id, NoticeKind.ATTENTION, tx.now, session.actor.name)
    return after


def _enable_task(tx: Transaction, task: Task) -> Task:
    task.require_grant(tx.now)
    if task.state is State.ENABLED:
        return task
    require_reviewed_scripts(tx, task)
    if is_spent(task.definition, tx.now):
        raise Refused(
            f"The time for {task.name} has passed. " + next_step("To run it now", Command("run", task.name)),
            code="spent",
        )
    return task.as_enabled(next_slot(task.definition, tx.now), tx.now)


def _delete_task(tx: Transaction, task: Task) -> Task:
    """Mark a task as deleted, and stop each enabled child that nothing else would start."""
    for child in tx.tasks.list_children(task):
        if child.state is State.ENABLED and _needs_its_parent(child):
            edit = next_step("To change that", Command("edit", child.name))
            why = f"It runs after {task.name}, which has been deleted. " + edit
            stop_for_attention(tx, child, child.as_needing_attention("parent-deleted"), why)
    return task.as_deleted()


def _needs_its_parent(task: Task) -> bool:
    return not (task.definition.schedule or task.definition.takes_events)


def _pause_task(_: Transaction, task: Task) -> Task:
    if task.state is State.PAUSED:
        return task
    if task.state not in (State.ENABLED, State.NEEDS_ATTENTION):
        raise Refused(f"{task.name} is {task.state}, so there is nothing to pause.", code="wrong-state")
    return task.as_paused("requested")


def _resume_task(tx: Transaction, task: Task) -> Task:
    task.require_grant(tx.now)
    if task.state is State.ENABLED:
        return task
    require_reviewed_scripts(tx, task)
    if task.state not in INTERRUPTED:
        message = f"{task.name} is {task.state}, so there is nothing to resume."
        if task.state is State.READY:
            message += " " + next_step("To start its schedule", Command("enable", task.name))
        raise Refused(message, code="wrong-state")
    if (
        (after := task.definition.after)
        and _needs_its_parent(task)
        and not tx.tasks.get_by_names(task.owner, [after.task])
    ):
        raise Refused(
            linked_step(f"{task.name} runs after {after.task}, which is gone", Command("edit", task.name)),
            code="no-parent",
        )
    return task.as_resumed(next_slot(task.definition, tx.now), tx.now)


def _change_state(session: Session, name: str, revision: int | None, action: str, transition: _Transition) -> Task:
    """Find a task, and apply a transition to it in a transaction of its own."""
    return _change_states(session, {name: revision}, action, transition)[0]


def _change_states(session: Session, targets: Targets, action: str, transition: _Transition) -> list[Task]:
    """Apply a transition to some tasks in one transaction, and return them in the order in which they were named."""
    with session.begin_change() as tx, _explain_all_or_none(targets, action):
        tasks, changed = _find_targets(session, tx, targets), dict[str, Task]()
        for task in sort_children_first(tasks):
            current = session.find_task(tx, task.id) if changed else task  # changing one task can change another
            changed[task.id] = _apply_transition(session, tx, apply_grant_expiry(tx, current), action, transition)
        return [changed[task.id] for task in tasks]


def _find_targets(session: Session, tx: Transaction, targets: Targets) -> list[Task]:
    """Find each task once, even if it is given by both its name and its id."""
    found = (session.find_task_to_change(tx, name, revision) for name, revision in targets.items())
    return list({task.id: task for task in found}.values())


@contextmanager
def _explain_all_or_none(targets: Targets, action: str) -> Iterator[None]:
    """Add to an error about one of several tasks that the others were left alone too."""
    try:
        yield
    except (NotFound, Refused) as error:
        if len(targets) > 1:
            error.message = f"No task was {action}. " + error.message
        raise
