"""The use case that renames a task, and has its children follow the new name."""

from dataclasses import dataclass, replace

from remit.control.session import Session, needs
from remit.control.tasks.propose import require_free_name
from remit.model.access.actor import Scope
from remit.model.advice import Command, next_step, rename_task_in_steps
from remit.model.errors import Refused
from remit.model.ids import new_id
from remit.model.task import Task, check_task_name
from remit.store import Transaction


@dataclass(frozen=True)
class RenamedTask:
    """A task that has just been renamed, with the children that now run after its new name."""

    task: Task
    old_name: str
    children: list[Task]

    @property
    def manifests(self) -> list[str]:
        """The manifests that these tasks came from, in which the name must be changed too."""
        return sorted({task.source for task in (self.task, *self.children) if task.source})


@needs(Scope.APPROVE)
def rename_task(session: Session, name: str, new_name: str, revision: int | None = None) -> RenamedTask:
    """Give a task another name, and change nothing else about it.

    It needs the scope to approve, since people decide by names, and the children's grants go to new revisions.
    """
    check_task_name(new_name)
    with session.begin_change() as tx:
        before = session.find_task_to_change(tx, name, revision)
        if new_name == before.name:
            raise Refused(f"{new_name} has that name already.", code="name-taken")
        require_free_name(session, tx, new_name, "To free the name, rename or delete that task.")
        task = replace(before, name=new_name)
        _require_no_orphans(tx, task)
        children = [_follow_parent(session, tx, child, new_name) for child in tx.tasks.list_children(before)]
        tx.renames.set_name(before, new_name)
        tx.renames.add_former_name(task, before.name, tx.now)
        _update_notices(tx, before, new_name)
        session.audit_task_change(tx, task, "renamed", **{"from": before.name, "to": new_name})
        return RenamedTask(task.as_of(tx.now), before.name, children)


def _require_no_orphans(tx: Transaction, renamed: Task) -> None:
    """Refuse a name that a deleted task's children still follow. Nobody has approved them to follow this task."""
    if orphans := tx.tasks.list_children(renamed):
        raise Refused(
            f"{orphans[0].name} still runs after the deleted task {renamed.name}, so that name is not free. "
            + next_step("To give it another parent", Command("edit", orphans[0].name)),
            code="name-taken",
        )


def _follow_parent(session: Session, tx: Transaction, before: Task, parent: str) -> Task:
    """Give a child a revision that differs only in its parent's name, and move all that the last one had over to it.

    The revision means what the last one did. So it keeps that one's author, and nothing that waits on it ends.
    """
    revision = replace(before.revision.with_parent(parent), number=before.revision.number + 1, created_at=tx.now)
    grant = before.grant and replace(before.grant, id=new_id(), revision=revision.number)
    child = replace(before, revision=revision, grant=grant)
    tx.tasks.add_revisions([child])
    if before.grant and grant:
        tx.grants.add(child.id, grant)
        tx.grants.add_tolerated_refusals(grant.id, tx.grants.get_tolerated_refusals(before.grant.id))
        tx.grants.save_watch_history(grant.id, tx.grants.get_watch_history(before.grant.id))
    tx.tasks.save([child])
    tx.renames.move_live_runs(before, child)
    for proposal in tx.proposals.list_open_for_task(child.id):
        proposed = proposal.definition and replace(revision, text=proposal.definition).with_parent(parent).text
        tx.renames.move_proposal(proposal.id, revision.number, proposed)
    session.audit_task_change(tx, child, "changed", parent_renamed_to=parent)
    return child


def _update_notices(tx: Transaction, before: Task, new_name: str) -> None:
    """Make the commands that the task's open notices suggest use its new name."""
    notices = tx.renames.list_open_notices(before.id)
    tx.renames.set_notice_messages(
        {notice.id: rename_task_in_steps(notice.message, [before.name], new_name) for notice in notices}
    )
