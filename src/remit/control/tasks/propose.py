"""Making and changing tasks. Whatever is new or changed is a draft."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from remit.control.approval.carried_rights import definition_as_granted
from remit.control.disclosure import without_kept_values
from remit.control.session import Session, expect_revision, needs
from remit.control.tasks import apply
from remit.control.tasks import plan as planning
from remit.control.tasks.apply import Plan, reconcile
from remit.control.tasks.manifest_cache import Stamp, write_stamp
from remit.control.tasks.plan import Applied, carry_out, store
from remit.manifest import Proposal, Reading, read_keys, read_manifests
from remit.manifest.builder import Builder
from remit.manifest.errors import refuse
from remit.manifest.load_files import Progress
from remit.manifest.paths import Paths
from remit.model.access.actor import Scope
from remit.model.advice import Command, next_step
from remit.model.definition import Definition
from remit.model.errors import BadInput, Refused
from remit.model.limits import NAME_CHARS
from remit.model.repository import is_path
from remit.model.task import Task, check_name
from remit.store import Transaction


@needs(Scope.WRITE)
def read(
    session: Session, paths: Sequence[Path], progress: Progress | None = None, workspace: Path | None = None
) -> Reading:
    """A relative workspace starts from `workspace`, or else from each manifest's folder."""

    def earlier(names: list[str]) -> dict[str, Definition]:
        with session.store.read() as tx:
            return {name: task.definition for name, task in tx.tasks.get_by_names(session.actor.owner, names).items()}

    given, config = Paths(session.home, session.person), session.config
    return read_manifests(paths, lambda folder: Builder(workspace or folder, given, config), earlier, progress)


@needs(Scope.WRITE)
def plan(session: Session, reading: Reading, *, prune: bool = False) -> Plan:
    with session.store.read() as tx:
        return reconcile(session, tx, reading, prune=prune)


@needs(Scope.WRITE)
def apply_read(session: Session, reading: Reading, *, prune: Sequence[Task] | None = None) -> Plan:
    """`prune` is what a plan said would be pruned, which is what was agreed to."""
    with session.changing() as tx:
        done = reconcile(session, tx, reading, prune=prune is not None)
        if _revisions(done.pruned) != _revisions(prune or ()):
            raise Refused("The tasks to prune have changed, so nothing was done. Apply again.", code="stale-plan")
        store(session, tx, [each for each in done.results if each.change != "pruned"])
        deleted = apply.prune(
            session, tx, [each.before for each in done.results if each.change == "pruned" and each.before]
        )
    _stamp(session, reading, done.results)
    results = [replace(each, task=deleted[each.task.id]) if each.task.id in deleted else each for each in done.results]
    return replace(done, results=results)


@needs(Scope.WRITE)
def add(session: Session, name: str, keys: Mapping[str, Any]) -> Task:
    proposal = from_keys(session, name, keys)
    with session.changing() as tx:
        _require_free(session, tx, name)
        return carry_out(session, tx, [proposal])[0].task


@needs(Scope.WRITE)
def revise(session: Session, name: str, keys: Mapping[str, Any], revision: int) -> Applied:
    """Put these keys in place of all that the task had at that revision."""
    with session.store.read() as tx:
        seen = session.find_to_change(tx, name, revision)
    proposal = from_keys(session, seen.name, keys, seen.definition)
    with session.changing() as tx:
        session.find_to_change(tx, seen.id, revision)
        return carry_out(session, tx, [proposal])[0]


@needs(Scope.WRITE)
def from_keys(session: Session, name: str, keys: Mapping[str, Any], earlier: Definition | None = None) -> Proposal:
    """The definition that they make. Nothing is stored."""
    if session.is_remote and session.person.is_admin and (earlier is None or earlier.repository):
        _require_full_paths(keys)
    folder = _folder_of(session, earlier)
    with without_kept_values(session, earlier):
        return read_keys(name, keys, folder, Paths(session.home, session.person), session.config, earlier)


@needs(Scope.WRITE)
def edit(session: Session, seen: Task, manifest: Path) -> Applied:
    """Apply an edited copy of one task, unless the task has changed since the copy was made."""
    reading = read(session, [manifest], workspace=_folder_of(session, seen.definition))
    refuse(reading.in_order())
    proposals = reading.proposals
    if [proposal.name for proposal in proposals] != [seen.name]:
        raise BadInput(f"{manifest}: it must hold the task {seen.name}, under that name, and no other.")
    with session.changing() as tx:
        session.find_to_change(tx, seen.id, seen.revision.number)
        return carry_out(session, tx, [replace(proposals[0], source=None)])[0]


@needs(Scope.WRITE)
def duplicate(session: Session, name: str, new_name: str | None, revision: int | None) -> Task:
    with session.changing() as tx:
        original = session.find(tx, name)
        expect_revision(original, revision)
        new_name = check_name(new_name or _copy_name(session, tx, original.name))
        _require_free(session, tx, new_name)
        granted = definition_as_granted(session, tx, original)
        text = original.revision.text if granted == original.definition else granted.to_text()
        copy = planning.created(session, new_name, text, None, tx.now)
        refuse(planning.faults_in_chains(session, tx, [(copy, lambda _: copy.name)]))
        tx.tasks.add([copy])
        session.record(tx, copy, "created", copy_of=original.name)
        return copy


def _folder_of(session: Session, earlier: Definition | None) -> Path:
    return Path(earlier.workspace) if earlier and not earlier.repository else session.folder


def _require_full_paths(keys: Mapping[str, Any]) -> None:
    """A task's place is not to be found from wherever its server was started."""
    repository = keys.get("repository")
    source = repository.get("source") if isinstance(repository, Mapping) else repository
    for key, written in (("workspace", keys.get("workspace")), ("repository", source)):
        path = written.strip() if isinstance(written, str) else ""
        if path and not path.startswith(("/", "~")) and (key == "workspace" or is_path(path)):
            hint = " For one on GitHub, write github:owner/name." if key == "repository" else ""
            problem = f"give the full path of {path[:200]!r} on the server.{hint}"
            raise BadInput(f"{key}: {problem}", key=key, problem=problem)


def _stamp(session: Session, reading: Reading, results: Sequence[Applied]) -> None:
    digests = {each.task.name: each.task.revision.digest for each in results}
    for manifest in reading.manifests:
        if manifest.source:
            stamp = Stamp(manifest.digest, {name: digests[name] for name in manifest.tasks})
            write_stamp(session, str(manifest.source), stamp)


def _revisions(tasks: Sequence[Task]) -> dict[str, int]:
    return {task.id: task.revision.number for task in tasks}


def _require_free(session: Session, tx: Transaction, name: str) -> None:
    if tx.tasks.get_by_names(session.actor.owner, [name]):
        raise Refused(
            (f"There is already a task named {name}. " + next_step("To change it", Command("edit", name))),
            code="name-taken",
        )


def _copy_name(session: Session, tx: Transaction, name: str) -> str:
    taken = set(tx.tasks.list_names(session.actor.owner))
    endings = ("-copy" if number == 1 else f"-copy-{number}" for number in count(1))
    return next(copy for ending in endings if (copy := name[: NAME_CHARS - len(ending)] + ending) not in taken)
