"""Tasks that came from some manifests, and that those no longer hold."""

from collections.abc import Sequence
from functools import cache

from remit.closing.changes import with_expiry_applied
from remit.control import lifecycle
from remit.control.session import Session
from remit.manifest import Reading
from remit.manifest.files import is_sought, located
from remit.model.chains import Links
from remit.model.proposal import Action
from remit.model.task import Task
from remit.store import Transaction


def left_behind(session: Session, tx: Transaction, reading: Reading) -> list[Task]:
    """A file that is still there must have been read as a manifest. One that is gone must have been in a folder."""
    read = {located(each.source) for each in reading.manifests if each.source}
    folders = [folder.resolve() for folder in reading.listing.folders]

    @cache
    def is_covered(source: str) -> bool:
        if (file := located(source)) in read:
            return True
        inside = (file.relative_to(folder) for folder in folders if file.is_relative_to(folder))
        return any(map(is_sought, inside)) and not file.exists()

    others = [name for name in tx.tasks.names(session.actor.owner) if name not in reading.places]
    found = tx.tasks.by_names(session.actor.owner, others)
    return [task for name in others if (task := found[name]).source and is_covered(task.source)]


def orphaned(tx: Transaction, pruned: Sequence[Task], reading: Reading) -> list[Task]:
    """Tasks from elsewhere that run after one of these."""
    names = {task.name for task in pruned}
    children = (child for task in pruned if task.has_children for child in tx.tasks.children_of(task))
    return [child for child in children if child.name not in names and child.name not in reading.places]


def prune(session: Session, tx: Transaction, tasks: Sequence[Task]) -> dict[str, Task]:
    """Children go first, so that none raises an alarm about a parent that it is about to follow."""
    links = Links({task.name: task.definition.after.task for task in tasks if task.definition.after}, ())
    deleted = {}
    for task in sorted(tasks, key=lambda task: -len(links.line_to(task.name))):
        present = with_expiry_applied(tx, task)
        deleted[task.id] = lifecycle.carry_out(session, tx, present, Action.CANCEL, pruned_from=task.source or "")
    return deleted
