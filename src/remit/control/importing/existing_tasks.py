"""Compares imported jobs with the existing tasks, so that an import makes no duplicates and undoes no edit."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from remit.control.importing.report import ImportedJob
from remit.importers.drafts import find_import_id
from remit.importers.match_existing import strip_secret_names
from remit.model.advice import Command, next_step
from remit.model.definition import Definition
from remit.model.task import State, Task
from remit.store import Transaction

IMPORT_AUTHOR_SUFFIX = " (import)"
"""Added to the actor's name during an import, so that a revision's author says whether a person wrote it."""


def index_by_import_id(tx: Transaction, tasks: Iterable[Task]) -> dict[str, tuple[str, Definition]]:
    """Return the name and the definition, as imported, of each task that an import made, by its job's import id.

    A copy of such a task has the same id, so the oldest task wins.
    """
    newest_first = sorted(tasks, key=lambda task: task.created_at, reverse=True)
    imported = ((task.name, _get_imported_definition(tx, task)) for task in newest_first)
    return {
        import_id: (name, definition)
        for name, definition in imported
        if (import_id := find_import_id(definition.description))
    }


def is_untouched(task: Task) -> bool:
    """Whether the task is still a draft that an import wrote, with no edit or approval since."""
    is_new = task.state is State.DRAFT and task.state_reason != "revoked"
    return is_new and task.revision.author.endswith(IMPORT_AUTHOR_SUFFIX)


def differs_only_in_description(existing: Task, definition: Definition) -> bool:
    """Whether a job would change nothing but the description of a task that a person has approved or edited.

    Such a task keeps its own, so that neither an import nor its printed manifest makes a new revision of it.
    """
    own = existing.definition.description
    if is_untouched(existing) or not own or own == definition.description:
        return False
    return replace(definition, description=own).to_text() == existing.revision.text


def compare_with_existing(existing: Task, imported: ImportedJob, text: str) -> ImportedJob:
    """Decide whether a job leaves its earlier task unchanged, changes it, or has to keep it as it is.

    `text` is the definition that the job now gives. If the task is kept, a note on the job says why.
    """
    if existing.revision.text == text:
        return replace(imported, change="unchanged")
    # The task's secret may have been given a new value since, which the job's old one must not displace.
    held, wanted = set(existing.definition.permissions.secrets), set(imported.secrets)
    if is_untouched(existing) and held <= wanted:
        return replace(imported, change="changed")
    if (differing := sorted(held - wanted)) and wanted - held:
        reason = f"the task is kept, as the job's credential is not the value of {', '.join(differing)}."
        advice: str = next_step("If the job's is the newer", Command("secret set", differing[0]))
    else:
        reason = "the task differs, and is kept, as someone has worked on it since."
        advice = "To take the job as it is now, delete the task and import again."
    imported.job.note(imported.job.place, f"{reason} " + advice)
    return replace(imported, change="kept")


def _get_imported_definition(tx: Transaction, task: Task) -> Definition:
    """Return the task's definition as an import wrote it.

    An edit may have taken the import id out of the description, or changed what the task does.
    """
    is_unedited = task.revision.number == 1 or task.revision.author.endswith(IMPORT_AUTHOR_SUFFIX)
    return (task.revision if is_unedited else tx.tasks.get_revision(task.id, 1)).definition


class Lookalikes:
    """The tasks that belong to none of the imported jobs, indexed to find one that does what a job does."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        others = {task.name: task.definition.to_json() for task in tasks}
        self._by_work = {_work_key(keys): name for name, keys in others.items()}
        self._by_behaviour = {_behaviour_key(keys): name for name, keys in others.items()}

    def deduplicate(self, imported: ImportedJob, definition: Definition) -> ImportedJob:
        """Keep an identical task in place of the job's new one, or note a task that only runs the same thing.

        Each task stands in for at most one job.
        """
        if not self._by_work:
            return imported
        job, keys = imported.job, definition.to_json()
        if identical := self._by_behaviour.pop(_behaviour_key(keys), None):
            job.note(job.place, f"{identical} already does this at the same times, so there is no new task.")
            return ImportedJob(job, identical, "kept", {})
        if similar := self._by_work.get(_work_key(keys)):
            job.note(job.place, f"{similar} runs the same thing. If this takes its place, delete that one.")
        return imported


def _work_key(keys: Mapping[str, Any]) -> str:
    """Return a key that is equal for tasks with the same command or prompt, whatever their secrets are named."""
    return strip_secret_names(json.dumps([keys.get("shell"), keys.get("prompt")]))


def _behaviour_key(keys: Mapping[str, Any]) -> str:
    """Return a key that is equal for tasks that differ only in their descriptions."""
    return json.dumps({key: value for key, value in keys.items() if key != "description"}, sort_keys=True)
