"""Keeps a task's learned permissions in step with the manifest that it was applied from."""

import hashlib
from dataclasses import replace
from pathlib import Path

from remit.control.learning.eligibility import require_admin
from remit.control.session import Session, needs
from remit.control.tasks.manifest_cache import AppliedManifest, read_applied_manifest, write_applied_manifest
from remit.manifest.builder import DefinitionBuilder
from remit.manifest.paths import PathResolver
from remit.manifest.rewrite import list_lifted_limits, write_permissions
from remit.model.access.actor import Scope
from remit.model.definition import Definition
from remit.model.errors import BadInput, Refused
from remit.model.task import Task
from remit.model.text.storable import make_storable


@needs(Scope.ADMIN)
def write_to_manifest(session: Session, name: str, revision: int | None = None) -> Task:
    """Edit a task's manifest so that applying it gives the task's present revision, with all else in it kept.

    If that cannot be done, the file is left as it is, and this raises Refused with the reason.
    """
    with session.store.read() as tx:
        require_admin(session, tx)
        task = session.find_task_to_change(tx, name, revision)
    if not task.source:
        raise Refused(f"{task.name} was not applied from a manifest.", code="manifest-unchanged")
    path = Path(task.source)
    builder = DefinitionBuilder(path.parent, PathResolver(session.home, session.person), session.config)
    try:
        before, after = write_permissions(path, task.name, task.definition, builder)
    except (BadInput, OSError) as error:
        reason = error.message if isinstance(error, BadInput) else str(error.strerror).lower()
        advice = "Put the permissions there by hand, or applying it will undo them."
        raise Refused(f"{path} is left as it is: {reason.rstrip('.')}. {advice}", code="manifest-unchanged") from error
    _note_as_applied(session, task, task.source, before, after)
    return task


def keep_lifted_limits(task: Task, learned: str) -> str:
    """Return a learned definition without the default limits that the task's manifest sets to `none`.

    An unconfined task is stored with no limits whether or not its owner wrote that, so only the manifest can tell.
    """
    written = list_lifted_limits(Path(task.source), task.name) if task.source else []
    if not (lifted := [key for key in written if getattr(task.definition.limits, key) is None]):
        return learned
    definition = Definition.from_text(learned)
    return make_storable(replace(definition, limits=replace(definition.limits, **dict.fromkeys(lifted))).to_text())


def _note_as_applied(session: Session, task: Task, source: str, before: bytes, after: bytes) -> None:
    """Record that the file gives this revision, so that later drift is put down to the side that was edited."""
    if applied := read_applied_manifest(session, source):
        was_applied = applied.content == hashlib.sha256(before).hexdigest()
        content = hashlib.sha256(after).hexdigest() if was_applied else ""
        write_applied_manifest(
            session, source, AppliedManifest(content, applied.tasks | {task.name: task.revision.digest}, applied.files)
        )
