"""Stores the grants for offers that were accepted, unless their tasks have changed since."""

from collections.abc import Sequence

from remit.control.approval.model_key import save_model_keys
from remit.control.approval.offer import Offer, describe_excess
from remit.control.approval.script_pins import save_script_texts
from remit.control.session import Session, expect_revision
from remit.model.errors import Forbidden, Refused
from remit.model.grants.grant import Grant
from remit.model.ids import new_id
from remit.model.notices import AuditEntry, NoticeKind
from remit.model.task import State, Task
from remit.store import Transaction
from remit.transitions.finish_runs import apply_grant_expiry


def store_grants(session: Session, tx: Transaction, accepted: Sequence[Offer]) -> list[Task]:
    """Store a grant for each offer, and return the approved tasks.

    The tasks are read and written in batches, since there may be thousands, and the scheduler waits meanwhile.
    """
    actor, person = session.actor.name, tx.owners.get_by_name(session.actor.owner)
    tasks, changes = [], []
    for offer, task in zip(accepted, _reload_tasks(session, tx, accepted), strict=True):
        expect_revision(task, offer.task.revision.number)
        expect_grant(task, offer.task.grant.id if offer.task.grant else None)
        if objection := describe_excess(person, offer):
            raise Forbidden(objection, code="beyond-bounds")
        grant = Grant(new_id(), task.revision.number, offer.authority, actor, tx.now, offer.expires_at)
        save_model_keys(session, tx, offer.model_keys)
        tx.grants.add(task.id, grant)
        if offer.task.state is State.DRAFT and not offer.task.check_at:
            tx.inbox.dismiss_kind(task.id, NoticeKind.REMINDER, tx.now, actor)
        tasks.append(task.with_grant(grant))
        permissions = grant.authority.permissions.to_json()
        ignored = {"ignored": list(grant.authority.ignored)} if grant.authority.ignored else {}
        changes.append(
            AuditEntry.for_task(task, actor, "approved", tx.now, grant=grant.id, permissions=permissions, **ignored)
        )
    tx.tasks.save(tasks)
    save_script_texts(session, tx, accepted)
    tx.audit.add(changes)
    return tasks


def expect_grant(task: Task, grant_id: str | None) -> None:
    """Raise Refused unless the task's grant is still the one that a review was made from."""
    if grant_id != (task.grant.id if task.grant else None):
        raise Refused(f"The grant for {task.name} changed during review. Look at it again.", code="stale-grant")


def _reload_tasks(session: Session, tx: Transaction, accepted: Sequence[Offer]) -> list[Task]:
    """Read the offers' tasks again, after recording the expiry of any grant that has run out."""
    ids = [offer.task.id for offer in accepted]
    tasks = session.find_tasks_to_change(tx, ids)
    if not (expired_ids := [task.id for task in tasks if task.as_of(tx.now) is not task]):
        return tasks
    for task_id in expired_ids:  # expiring one task's grant can change another task
        apply_grant_expiry(tx, session.find_task(tx, task_id))
    return session.find_tasks_to_change(tx, ids)
