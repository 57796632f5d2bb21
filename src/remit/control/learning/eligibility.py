"""Decides who may have a task's permissions learned, and which tasks."""

from remit.control.session import Session
from remit.model.errors import Forbidden
from remit.model.messages.learning import explain_obstacle
from remit.model.request import Authority
from remit.model.task import Task
from remit.store import Transaction


def require_admin(session: Session, tx: Transaction) -> None:
    if not tx.owners.get_by_name(session.actor.owner).is_admin:
        raise Forbidden("Only an admin can have a task learned, since it runs with all of the account's rights.")


def explain_why_not_learnable(session: Session, task: Task, authority: Authority) -> str | None:
    """Say why a task cannot be watched or confined, as far as that is known before it runs, or return None."""
    from remit.runner.learning import find_obstacle

    obstacle = find_obstacle(task.definition, authority, str(session.home.root))
    return obstacle and explain_obstacle(task.name, obstacle)
