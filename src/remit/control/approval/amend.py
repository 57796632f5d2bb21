"""A new revision that takes the place of the last with no break, under the same authority."""

from dataclasses import replace
from datetime import datetime

from remit.control.approval.granting import grant_all
from remit.control.approval.offer import Offer
from remit.control.session import Session
from remit.model.errors import BadInput
from remit.model.grants.carried_rights import as_granted
from remit.model.revision import Revision
from remit.model.task import INTERRUPTED, State, Task
from remit.schedule.due import IN_THE_PAST, is_set_in_the_past, next_slot
from remit.store import Transaction
from remit.transitions.finish_runs import save_change


def next_revision(task: Task, text: str, author: str, now: datetime) -> Revision:
    return Revision(task.revision.number + 1, text, author, now)


def require_a_future(task: Task, revision: Revision, now: datetime) -> None:
    if is_set_in_the_past(task.definition, revision.definition, now):
        raise BadInput(f"schedule: {IN_THE_PAST}")


def offer_to_carry_over(task: Task, revision: Revision, now: datetime) -> Offer | None:
    """The present grant, as it was widened or narrowed, for the new revision. None if there is no live one."""
    if not (task.grant and task.has_live_grant(now)):
        return None
    carried = as_granted(task.grant, task.definition)
    return Offer(replace(task, revision=revision), task.grant.authority, task.grant.expires_at, carried=carried)


def amend(session: Session, tx: Transaction, before: Task, revision: Revision, **detail: str) -> Task:
    require_a_future(before, revision, tx.now)
    offer, draft = offer_to_carry_over(before, revision, tx.now), before.revised(revision)
    tx.tasks.add_revisions([draft])
    # By way of a draft, so that slots and runs that waited under the old revision are accounted for.
    draft = save_change(tx, before, draft)
    session.record(tx, draft, "changed", **detail)
    if offer is None:
        return draft
    [ready] = grant_all(session, tx, [replace(offer, task=draft)])
    return save_change(tx, ready, _restored(before, ready, tx.now))


def _restored(before: Task, ready: Task, now: datetime) -> Task:
    slot = next_slot(ready.definition, now)
    if before.state is State.ENABLED or (before.state is State.COMPLETED and ready.definition.schedule and not slot):
        return ready.enabled(slot, now)
    if before.state not in INTERRUPTED:
        return ready
    kept = {name: getattr(before, name) for name in ("state", "state_reason", "resumes_to", "paused_for")}
    return replace(ready, **kept)
