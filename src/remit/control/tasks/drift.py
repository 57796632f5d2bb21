"""Finds drift: how a task has come to differ from the manifest that it was applied from. Nothing here is stored."""

import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from remit.control.session import Session, needs
from remit.control.tasks.manifest_cache import AppliedManifest, read_applied_manifest
from remit.model.access.actor import Scope
from remit.model.advice import Advice
from remit.model.errors import BadInput
from remit.model.limits import MANIFEST_BYTES
from remit.model.task import State, Task


class DriftKind(StrEnum):
    """The ways in which a task and its manifest can have come to differ."""

    FILE_EDITED = "file-edited"
    TASK_EDITED = "task-edited"
    BOTH_EDITED = "both-edited"
    DIFFERS = "differs"
    REMOVED = "removed"
    RENAMED = "renamed"
    FILE_GONE = "file-gone"
    UNREADABLE = "unreadable"


_MESSAGES = {
    DriftKind.FILE_EDITED: "Its manifest has been edited since it was applied.",
    DriftKind.TASK_EDITED: "It was edited outside its manifest, and applying that would undo the edit.",
    DriftKind.BOTH_EDITED: (
        "It was edited both in its manifest and outside it. Applying keeps only what the manifest says."
    ),
    DriftKind.DIFFERS: "It differs from its manifest.",
    DriftKind.REMOVED: "It is no longer in its manifest.",
    DriftKind.RENAMED: "It has been renamed, and its manifest does not have the new name yet.",
    DriftKind.FILE_GONE: "Its manifest is gone.",
    DriftKind.UNREADABLE: "It cannot be compared with its manifest.",
}


@dataclass(frozen=True)
class Drift:
    """How one task differs from its manifest."""

    kind: DriftKind
    fault: str | None = None
    """Why the manifest cannot be compared, if it cannot."""
    edited_file: str | None = None
    """The file that was edited, if that is one that the manifest names, such as a `prompt_file`."""

    @property
    def message(self) -> str:
        if self.edited_file:
            return f"{self.edited_file} has been edited since it was applied."
        return Advice(" ").join(filter(None, (_MESSAGES[self.kind], self.fault)))

    def to_json(self) -> dict[str, str]:
        return {"kind": self.kind, "message": self.message}


@needs(Scope.READ)
def find_drift(session: Session, task: Task) -> Drift | None:
    """Return how the task differs from its manifest, or None if it does not or has none."""
    return find_drifts(session, [task]).get(task.id)


@needs(Scope.READ)
def find_drifts(session: Session, tasks: Iterable[Task]) -> dict[str, Drift]:
    """Return the drift of each task that has drifted, by id.

    Each manifest is read once, and parsed only if it, or a file that it names, has changed since it was applied.
    """
    by_source = defaultdict(list)
    for task in tasks:
        if task.source and task.state is not State.DELETED:
            by_source[task.source].append(task)
    drift_by_id: dict[str, Drift] = {}
    for source, source_tasks in by_source.items():
        try:
            drifts = _compare_with_file(session, source, source_tasks)
        except (FileNotFoundError, NotADirectoryError):
            drifts = [Drift(DriftKind.FILE_GONE)] * len(source_tasks)
        except OSError as error:
            drifts = [Drift(DriftKind.UNREADABLE, f"{source}: {error.strerror}.")] * len(source_tasks)
        except BadInput as error:
            drifts = [Drift(DriftKind.UNREADABLE, error.message)] * len(source_tasks)
        drift_by_id |= {task.id: drift for task, drift in zip(source_tasks, drifts, strict=True) if drift}
    return drift_by_id | _find_renamed(session, drift_by_id)


def _find_renamed(session: Session, drifts: dict[str, Drift]) -> dict[str, Drift]:
    """Return the drift, by id, of the tasks that only seem to be gone from their manifests, for having a new name."""
    if not (missing := [task_id for task_id, drift in drifts.items() if drift.kind is DriftKind.REMOVED]):
        return {}
    with session.store.read() as tx:
        former_names = tx.renames.list_for_tasks(missing)
    return {former.task_id: Drift(DriftKind.RENAMED) for former in former_names if former.may_be_in_manifest}


def classify_drift(task: Task, text: str, applied: AppliedManifest | None) -> Drift | None:
    """Tell which side was edited, if a task differs from `text`, the definition that its manifest now gives."""
    if text == task.revision.text:
        return None
    if not applied or not (applied_digest := applied.tasks.get(task.name)):
        return Drift(DriftKind.DIFFERS)
    if task.revision.digest == applied_digest:
        return Drift(DriftKind.FILE_EDITED)
    return Drift(
        DriftKind.TASK_EDITED if hashlib.sha256(text.encode()).hexdigest() == applied_digest else DriftKind.BOTH_EDITED
    )


def _compare_with_file(session: Session, source: str, tasks: Sequence[Task]) -> list[Drift | None]:
    """Return the drift, or None, for each of the tasks that came from one manifest."""
    if not stat.S_ISREG(os.stat(source).st_mode) or source.startswith(("/dev/stdin", "/dev/fd/")):
        raise BadInput(f"{source} is not a file.")
    digest, applied = _digest_file(source), read_applied_manifest(session, source)
    if applied and applied.content == digest and all(_read_version(path) == old for path, old in applied.files.items()):
        return [_compare_by_digest(task, applied) for task in tasks]
    return _compare_by_parsing(session, Path(source), tasks, applied)


def _digest_file(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.sha256(file.read(MANIFEST_BYTES + 1)).hexdigest()


def _read_version(path: str) -> str | list[str] | None:
    """Return a file's digest or a folder's sorted names, or None if the path leads to neither."""
    try:
        return _digest_file(path) if os.path.isfile(path) else sorted(os.listdir(path))
    except OSError:
        return None


def _compare_by_digest(task: Task, applied: AppliedManifest) -> Drift | None:
    """Compare a task with a manifest that has not changed since it was applied."""
    if task.name not in applied.tasks:
        return Drift(DriftKind.REMOVED)
    return None if applied.tasks[task.name] == task.revision.digest else Drift(DriftKind.TASK_EDITED)


def _compare_by_parsing(
    session: Session, path: Path, tasks: Sequence[Task], applied: AppliedManifest | None
) -> list[Drift | None]:
    from remit.manifest.builder import DefinitionBuilder
    from remit.manifest.paths import PathResolver
    from remit.manifest.reader import Manifest

    manifest = Manifest(path)
    for fault in manifest.find_top_level_faults():
        raise fault
    builder = DefinitionBuilder(
        path.parent, PathResolver(session.home, session.person), session.config, session.store.clock()
    )

    def compare(task: Task) -> Drift | None:
        if task.name not in manifest.tasks:
            return Drift(DriftKind.REMOVED)
        proposal, faults = manifest.read_task(task.name, builder, task.definition)
        if faults or not proposal:
            return Drift(DriftKind.UNREADABLE, faults[0].message if faults else None)
        drift = classify_drift(task, proposal.text, applied)
        if applied and applied.content == manifest.digest and drift and drift.kind is DriftKind.FILE_EDITED:
            edited = (path for path, version in proposal.files.items() if applied.files.get(path) != version)
            return replace(drift, edited_file=next(edited, None))
        return drift

    return list(map(compare, tasks))
