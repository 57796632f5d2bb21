"""The tasks that earlier imports made, and whether this one may change them."""

from collections.abc import Iterable
from dataclasses import replace

from remit.control.importing.report import Imported
from remit.importers.drafts import find_import_id
from remit.model.advice import Command, next_step
from remit.model.definition import Definition
from remit.model.task import State, Task
from remit.store import Transaction

AS_IMPORT = " (import)"
"""After the actor's name, so that a revision says whether a person wrote it."""


def by_mark(tx: Transaction, tasks: Iterable[Task]) -> dict[str, tuple[str, Definition]]:
    """Each one's name, and its definition as it was imported. A copy has the mark too, and gives way to the first."""
    newest_first = sorted(tasks, key=lambda task: task.created_at, reverse=True)
    made = ((task.name, _as_imported(tx, task)) for task in newest_first)
    return {mark: (name, definition) for name, definition in made if (mark := find_import_id(definition.description))}


def is_untouched(task: Task) -> bool:
    is_new = task.state is State.DRAFT and task.state_reason != "revoked"
    return is_new and task.revision.author.endswith(AS_IMPORT)


def in_place_of(before: Task, made: Imported, text: str) -> Imported:
    """`text` is the definition that the job now gives."""
    if before.revision.text == text:
        return replace(made, change="unchanged")
    # Its secret may have been given a new value since, which the job's old one must not displace.
    held, wanted = set(before.definition.permissions.secrets), set(made.secrets)
    if is_untouched(before) and held <= wanted:
        return replace(made, change="changed")
    if (differing := sorted(held - wanted)) and wanted - held:
        why = f"the task is kept, as the job's credential is not the value of {', '.join(differing)}."
        advice: str = next_step("If the job's is the newer", Command("secret set", differing[0]))
    else:
        why = "the task differs, and is kept, as someone has worked on it since."
        advice = "To take the job as it is now, delete the task and import again."
    made.job.note(made.job.place, (f"{why} " + advice))
    return replace(made, change="kept")


def _as_imported(tx: Transaction, task: Task) -> Definition:
    """An edit may have taken the mark out of the description, or changed what the task does."""
    is_unedited = task.revision.number == 1 or task.revision.author.endswith(AS_IMPORT)
    return (task.revision if is_unedited else tx.tasks.get_revision(task.id, 1)).definition
