"""Replaces a task's revision while keeping its grant and its state, as when a person allows a proposed update."""

from dataclasses import replace
from datetime import datetime

from remit.control.approval.granting import store_grants
from remit.control.approval.offer import Offer
from remit.control.session import Session
from remit.model.errors import BadInput
from remit.model.grants.carried_rights import start_from_grant
from remit.model.revision import Revision
from remit.model.task import INTERRUPTED, State, Task
from remit.schedule.due import IN_THE_PAST, is_set_in_the_past, next_slot
from remit.store import Transaction
from remit.transitions.finish_runs import save_task_change


def make_next_revision(task: Task, text: str, author: str, now: datetime) -> Revision:
    """Make the revision that would follow the task's present one. Nothing is stored."""
    return Revision(task.revision.number + 1, text, author, now)


def require_future_schedule(task: Task, revision: Revision, now: datetime) -> None:
    """Raise BadInput if the revision moves a one-shot's time into the past."""
    if is_set_in_the_past(task.definition, revision.definition, now):
        raise BadInput(f"schedule: {IN_THE_PAST}")


def make_carry_over_offer(task: Task, revision: Revision, now: datetime) -> Offer | None:
    """Make an offer of the task's present grant for a new revision, or None if it has no live grant.

    Whatever a person added to that grant or took from it is kept.
    """
    if not (task.grant and task.has_live_grant(now)):
        return None
    carried = start_from_grant(task.grant, task.definition)
    return Offer(replace(task, revision=revision), task.grant.authority, task.grant.expires_at, carried=carried)


def amend_task(session: Session, tx: Transaction, before: Task, revision: Revision, **detail: str) -> Task:
    """Store a new revision, carry the live grant over to it, and put the task back in the state that it had.

    A task with no live grant is left a draft. `detail` goes into the audit trail.
    """
    return store_revision(session, tx, before, revision, make_carry_over_offer(before, revision, tx.now), **detail)


def store_revision(
    session: Session, tx: Transaction, before: Task, revision: Revision, offer: Offer | None, /, **detail: str
) -> Task:
    """Store a new revision with the grant that `offer` makes, and put the task back in the state that it had."""
    require_future_schedule(before, revision, tx.now)
    draft = before.with_revision(revision)
    tx.tasks.add_revisions([draft])
    # By way of a draft, so that slots and runs that waited under the old revision are accounted for.
    draft = save_task_change(tx, before, draft)
    session.audit_task_change(tx, draft, "changed", **detail)
    if offer is None:
        return draft
    [ready] = store_grants(session, tx, [replace(offer, task=draft)])
    return save_task_change(tx, ready, _restore_state(before, ready, tx.now))


def _restore_state(before: Task, ready: Task, now: datetime) -> Task:
    """Return the newly approved task in the state that it had before the change, such as enabled or paused."""
    slot = next_slot(ready.definition, now)
    if before.state is State.ENABLED or (before.state is State.COMPLETED and ready.definition.schedule and not slot):
        return ready.as_enabled(slot, now)
    if before.state not in INTERRUPTED:
        return ready
    state_fields = {name: getattr(before, name) for name in ("state", "state_reason", "resumes_to", "paused_for")}
    return replace(ready, **state_fields)
