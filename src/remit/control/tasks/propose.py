"""The use cases that make and change tasks: apply manifests, and add, revise, edit or duplicate one task.

A new or changed task is a draft until a person approves it, unless it only requests what it has been granted.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from remit.control.approval.carried_rights import definition_as_granted
from remit.control.disclosure import mask_earlier_values
from remit.control.session import Session, expect_revision, needs
from remit.control.tasks import apply, former_names
from remit.control.tasks import plan as planning
from remit.control.tasks.apply import ApplyPlan, plan_manifests
from remit.control.tasks.manifest_cache import AppliedManifest, write_applied_manifest
from remit.control.tasks.plan import TaskChange, apply_proposals, store_changes
from remit.manifest import LoadedManifests, ProposedTask, read_keys, read_manifests
from remit.manifest.builder import DefinitionBuilder
from remit.manifest.errors import raise_faults
from remit.manifest.load_files import Progress
from remit.manifest.paths import PathResolver
from remit.model.access.actor import Scope
from remit.model.advice import Command, next_step
from remit.model.definition import Definition
from remit.model.errors import BadInput, Refused
from remit.model.limits import NAME_CHARS
from remit.model.repository import is_path
from remit.model.task import Task, check_task_name
from remit.store import Transaction


@needs(Scope.WRITE)
def load_manifests(
    session: Session,
    paths: Sequence[Path],
    progress: Progress | None = None,
    workspace: Path | None = None,
    *,
    is_edit: bool = False,
) -> LoadedManifests:
    """Read and check the manifests at these files and folders. Faults are collected in the result, and not raised.

    A relative workspace starts from `workspace`, or else from each manifest's folder. `is_edit` is as for
    `build_proposal`.
    """

    def get_earlier_definitions(names: list[str]) -> dict[str, Definition]:
        with session.store.read() as tx:
            return {name: task.definition for name, task in tx.tasks.get_by_names(session.actor.owner, names).items()}

    path_resolver, config, now = PathResolver(session.home, session.person), session.config, session.store.clock()
    return read_manifests(
        paths,
        lambda folder: DefinitionBuilder(workspace or folder, path_resolver, config, now, is_edit),
        get_earlier_definitions,
        progress,
    )


@needs(Scope.WRITE)
def plan_apply(session: Session, reading: LoadedManifests, *, prune: bool = False) -> ApplyPlan:
    """Return what applying the manifests would do. Nothing is stored."""
    with session.store.read() as tx:
        return plan_manifests(session, tx, reading, prune=prune)


@needs(Scope.WRITE)
def apply_manifests(session: Session, reading: LoadedManifests, *, prune: Sequence[Task] | None = None) -> ApplyPlan:
    """Store the manifests' tasks, all or none, and return what was done.

    `prune` holds the tasks that a person agreed to prune, from an earlier plan. If those are no longer exactly the ones
    to prune, nothing is done.
    """
    with session.begin_change() as tx:
        applied = plan_manifests(session, tx, reading, prune=prune is not None)
        if _revision_numbers(applied.pruned) != _revision_numbers(prune or ()):
            raise Refused("The tasks to prune have changed, so nothing was done. Apply again.", code="stale-plan")
        store_changes(session, tx, [result for result in applied.results if result.change != "pruned"])
        to_prune = [result.before for result in applied.results if result.change == "pruned" and result.before]
        deleted = apply.prune_tasks(session, tx, to_prune)
        former_names.mark_applied(session, tx, [result.task for result in applied.results])
    _record_applied_manifests(session, reading, applied.results)
    results = [
        replace(result, task=deleted[result.task.id]) if result.task.id in deleted else result
        for result in applied.results
    ]
    return replace(applied, results=results)


@needs(Scope.WRITE)
def add_task(session: Session, name: str, keys: Mapping[str, Any]) -> Task:
    """Store a new draft with these manifest keys. The name must be free."""
    proposal = build_proposal(session, name, keys, reads_files=not session.is_remote)
    with session.begin_change() as tx:
        require_free_name(session, tx, name)
        return apply_proposals(session, tx, [proposal])[0].task


@needs(Scope.WRITE)
def revise_task(
    session: Session, name: str, keys: Mapping[str, Any], revision: int, *, is_edit: bool = False
) -> TaskChange:
    """Replace all of a task's keys with these, unless it has changed since that revision."""
    with session.store.read() as tx:
        seen = session.find_task_to_change(tx, name, revision)
    proposal = build_proposal(session, seen.name, keys, seen.definition, is_edit=is_edit)
    with session.begin_change() as tx:
        session.find_task_to_change(tx, seen.id, revision)
        return apply_proposals(session, tx, [proposal])[0]


@needs(Scope.WRITE)
def build_proposal(
    session: Session,
    name: str,
    keys: Mapping[str, Any],
    earlier: Definition | None = None,
    *,
    is_edit: bool = False,
    reads_files: bool = False,
) -> ProposedTask:
    """Check a task's manifest keys, and build the definition that they make. Nothing is stored.

    `earlier` is the task's present definition, if it has one. With `is_edit` the author was shown its fixed schedule,
    so a relative one such as `in 20 minutes` counts from now, even if it is what the task was first given. Only with
    `reads_files` may a key name a file to be read, as `prompt_file` does.
    """
    if session.is_remote and session.person.is_admin and (earlier is None or earlier.repository):
        _require_full_paths(keys)
    folder = _choose_base_folder(session, earlier)
    with mask_earlier_values(session, earlier):
        paths, now = PathResolver(session.home, session.person), session.store.clock()
        return read_keys(
            name, keys, folder, paths, session.config, earlier, now=now, is_edit=is_edit, reads_files=reads_files
        )


@needs(Scope.WRITE)
def edit_task(session: Session, seen: Task, manifest: Path) -> TaskChange:
    """Apply an edited copy of one task, unless the task has changed since the copy was made."""
    reading = load_manifests(session, [manifest], workspace=_choose_base_folder(session, seen.definition), is_edit=True)
    raise_faults(reading.sorted_faults())
    proposals = reading.proposals
    if [proposal.name for proposal in proposals] != [seen.name]:
        raise BadInput(f"{manifest}: it must hold the task {seen.name}, under that name, and no other.")
    with session.begin_change() as tx:
        session.find_task_to_change(tx, seen.id, seen.revision.number)
        return apply_proposals(session, tx, [replace(proposals[0], source=None)])[0]


@needs(Scope.WRITE)
def duplicate_task(session: Session, name: str, new_name: str | None, revision: int | None) -> Task:
    """Store a copy of a task as a new draft, which requests what the original was granted."""
    with session.begin_change() as tx:
        original = session.find_task(tx, name)
        expect_revision(original, revision)
        new_name = check_task_name(new_name or _choose_copy_name(session, tx, original.name))
        require_free_name(session, tx, new_name)
        planning.require_no_former_names(session, tx, [new_name])
        granted = definition_as_granted(session, tx, original)
        if granted.jitter:
            granted = replace(granted, jitter_seed=new_name)  # so that the two do not start together
        text = original.revision.text if granted == original.definition else granted.to_text()
        copy = planning.make_draft(session, new_name, text, None, tx.now)
        raise_faults(planning.find_chain_faults(session, tx, [(copy, lambda _: copy.name)]))
        tx.tasks.add([copy])
        session.audit_task_change(tx, copy, "created", copy_of=original.name)
        return copy


@needs(Scope.READ)
def suggest_copy_name(session: Session, task: Task) -> str:
    with session.store.read() as tx:
        return _choose_copy_name(session, tx, task.name)


def _choose_base_folder(session: Session, earlier: Definition | None) -> Path:
    """Return the folder that a relative workspace starts from."""
    return Path(earlier.workspace) if earlier and not earlier.repository else session.default_workspace


def _require_full_paths(keys: Mapping[str, Any]) -> None:
    """Refuse a relative workspace or repository, which would depend on where the server was started."""
    repository = keys.get("repository")
    source = repository.get("source") if isinstance(repository, Mapping) else repository
    for key, written in (("workspace", keys.get("workspace")), ("repository", source)):
        path = written.strip() if isinstance(written, str) else ""
        if path and not path.startswith(("/", "~")) and (key == "workspace" or is_path(path)):
            hint = " For one on GitHub, write github:owner/name." if key == "repository" else ""
            problem = f"give the full path of {path[:200]!r} on the server.{hint}"
            raise BadInput(f"{key}: {problem}", key=key, problem=problem)


def _record_applied_manifests(session: Session, reading: LoadedManifests, results: Sequence[TaskChange]) -> None:
    """Record what each manifest held, for finding drift later."""
    digests = {result.task.name: result.task.revision.digest for result in results}
    files_by_task = {proposal.name: proposal.files for proposal in reading.proposals}
    for manifest in reading.manifests:
        if manifest.source:
            files = {path: version for name in manifest.tasks for path, version in files_by_task[name].items()}
            applied = AppliedManifest(manifest.digest, {name: digests[name] for name in manifest.tasks}, files)
            write_applied_manifest(session, str(manifest.source), applied)


def _revision_numbers(tasks: Sequence[Task]) -> dict[str, int]:
    return {task.id: task.revision.number for task in tasks}


def require_free_name(session: Session, tx: Transaction, name: str, advice: str | None = None) -> None:
    """Refuse a name that a task has. The usual `advice` is to edit that task."""
    if tx.tasks.get_by_names(session.actor.owner, [name]):
        advice = advice or next_step("To change it", Command("edit", name))
        raise Refused(f"There is already a task named {name}. " + advice, code="name-taken")


def _choose_copy_name(session: Session, tx: Transaction, name: str) -> str:
    taken = set(tx.tasks.list_names(session.actor.owner))
    endings = ("-copy" if number == 1 else f"-copy-{number}" for number in count(1))
    return next(copy for ending in endings if (copy := name[: NAME_CHARS - len(ending)] + ending) not in taken)
