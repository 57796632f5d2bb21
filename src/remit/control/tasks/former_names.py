"""Finds the renamed tasks that a manifest still has under a former name."""

from collections.abc import Callable, Sequence

from remit.control.session import Session
from remit.manifest import LoadedManifests
from remit.manifest.errors import FileFault
from remit.model.revision import FormerName
from remit.model.task import Task
from remit.store import Transaction


def find_outdated_names(
    session: Session, tx: Transaction, reading: LoadedManifests, find_left_behind: Callable[[], Sequence[Task]]
) -> list[FileFault]:
    """Return a fault for each task that the manifests still have under the name that it had before a rename.

    Applying it would make a second task, and pruning would delete the first with its history. `find_left_behind` gives
    the tasks that came from these manifests, and are not in them under their present names.
    """
    written = [former for former in tx.renames.list_for_owner(session.actor.owner) if former.name in reading.places]
    if not written:
        return []
    texts = {proposal.name: proposal.text for proposal in reading.proposals}
    tasks = tx.tasks.get_by_names(
        session.actor.owner, {name for former in written for name in (former.name, former.present_name)}
    )
    left_ids = {task.id for task in find_left_behind()}

    def is_outdated(former: FormerName) -> bool:
        task, is_reused = tasks[former.present_name], former.name in tasks
        is_same_task = texts.get(former.name) == task.revision.text
        if task.name in reading.places:  # which is right, unless tasks have swapped names
            return (
                former.may_be_in_manifest and is_reused and is_same_task and texts.get(task.name) != task.revision.text
            )
        return (former.may_be_in_manifest and task.id in left_ids) or (is_same_task and not is_reused)

    return [
        reading.places[former.name].fault(
            (), f"this task has been renamed to {former.present_name}. Change its name here too, and in any `after`."
        )
        for former in written
        if is_outdated(former)
    ]


def mark_applied(session: Session, tx: Transaction, applied: Sequence[Task]) -> None:
    """Record that these tasks were applied under their present names, which frees their former ones in manifests."""
    renamed = {former.task_id for former in tx.renames.list_for_owner(session.actor.owner) if former.may_be_in_manifest}
    tx.renames.mark_applied(renamed.intersection(task.id for task in applied))
