"""Making and changing tasks. Whatever is new or changed is a draft."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from remit.closing.changes import save_change
from remit.closing.telling import tell
from remit.control import drift, planning, pruning
from remit.control.planning import Applied as Applied
from remit.control.session import Session, expect_revision, needs
from remit.control.stamps import Stamp, read_stamp, write_stamp
from remit.manifest import Proposal, Reading, read_keys, read_manifests
from remit.manifest.builder import Builder
from remit.manifest.paths import Paths
from remit.manifest.places import FileFault, refuse
from remit.manifest.reading import Progress
from remit.model.actor import Scope
from remit.model.definition import Definition
from remit.model.errors import BadInput, Refused
from remit.model.records import Change, Notice, NoticeKind
from remit.model.task import Task, check_name
from remit.store import Transaction


@dataclass(frozen=True)
class Plan:
    results: list[Applied]
    """The manifests' tasks in their order, and then those that are pruned."""
    left: list[Task]
    """No longer in these manifests, and not pruned."""
    orphaned: list[Task]
    """From elsewhere, and running after one that is pruned."""
    drifts: dict[str, drift.Drift]
    """By name: how each task that changes had come to differ from its manifest."""

    @property
    def pruned(self) -> list[Task]:
        return [each.task for each in self.results if each.change == "pruned"]


@needs(Scope.WRITE)
def read(
    session: Session, paths: Sequence[Path], progress: Progress | None = None, workspace: Path | None = None
) -> Reading:
    """A relative workspace starts from `workspace`, or else from each manifest's folder."""

    def earlier(names: list[str]) -> dict[str, Definition]:
        with session.store.read() as tx:
            return {name: task.definition for name, task in tx.tasks.by_names(session.actor.owner, names).items()}

    given, config = Paths(session.home, session.person), session.config
    return read_manifests(paths, lambda folder: Builder(workspace or folder, given, config), earlier, progress)


@needs(Scope.WRITE)
def plan(session: Session, reading: Reading, *, prune: bool = False) -> Plan:
    with session.store.read() as tx:
        return _plan(session, tx, reading, prune)


@needs(Scope.WRITE)
def apply_read(session: Session, reading: Reading, *, prune: Sequence[Task] | None = None) -> Plan:
    """`prune` is what a plan said would be pruned, which is what was agreed to."""
    with session.changing() as tx:
        done = _plan(session, tx, reading, prune is not None)
        if _revisions(done.pruned) != _revisions(prune or ()):
            raise Refused("The tasks to prune have changed, so nothing was done. Apply again.", code="stale-plan")
        _store(session, tx, [each for each in done.results if each.change != "pruned"])
        deleted = pruning.prune(
            session, tx, [each.before for each in done.results if each.change == "pruned" and each.before]
        )
    digests = {each.task.name: each.task.revision.digest for each in done.results}
    for manifest in reading.manifests:
        if manifest.source:
            stamp = Stamp(manifest.digest, {name: digests[name] for name in manifest.tasks})
            write_stamp(session, str(manifest.source), stamp)
    results = [replace(each, task=deleted[each.task.id]) if each.task.id in deleted else each for each in done.results]
    return replace(done, results=results)


def judge(
    session: Session, tx: Transaction, reading: Reading, pruned: Collection[str] = ()
) -> tuple[list[Applied], list[FileFault]]:
    """What its tasks would become, and every fault. A parent that is at fault, or may be unread, is not missed too."""
    trusted = set(reading.places)
    if not reading.is_whole:
        trusted |= {after.task for each in reading.proposals if (after := Definition.from_text(each.text).after)}
    results, faults = planning.plan(session, tx, reading.proposals, pruned, trusted)
    return results, reading.in_order([each for each in faults if isinstance(each, FileFault)])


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
    folder = _folder_of(session, earlier)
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
        expect_revision(session.find_to_change(tx, seen.id), seen.revision.number)
        return carry_out(session, tx, [replace(proposals[0], source=None)])[0]


@needs(Scope.WRITE)
def duplicate(session: Session, name: str, new_name: str | None, revision: int | None) -> Task:
    with session.changing() as tx:
        original = session.find(tx, name)
        expect_revision(original, revision)
        new_name = check_name(new_name or _copy_name(session, tx, original.name))
        _require_free(session, tx, new_name)
        copy = planning.created(session, new_name, original.revision.text, None, tx.now)
        refuse(planning.faults_in_chains(session, tx, [(copy, lambda _: copy.name)]))
        tx.tasks.add([copy])
        session.record(tx, copy, "created", copy_of=original.name)
        return copy


def _folder_of(session: Session, earlier: Definition | None) -> Path:
    return Path(earlier.workspace) if earlier and not earlier.repository else session.folder


def _plan(session: Session, tx: Transaction, reading: Reading, prune: bool) -> Plan:
    if prune:
        session.require(Scope.CANCEL)
    left = [] if reading.faults else pruning.left_behind(session, tx, reading)
    pruned = left if prune else []
    results, faults = judge(session, tx, reading, {task.name for task in pruned})
    refuse(faults)
    changed = [(each.before, each.task) for each in results if each.change == "changed" and not each.taken_from]
    sources = {before.source for before, _ in changed if before and before.source}
    stamps = {source: read_stamp(session, source) for source in sources}
    drifts = {
        task.name: found
        for before, task in changed
        if before and before.source and (found := drift.between(before, task.revision.text, stamps[before.source]))
    }
    results += [Applied(task.deleted(), "pruned", before=task) for task in pruned]
    return Plan(results, [] if prune else left, pruning.orphaned(tx, pruned, reading), drifts)


def _revisions(tasks: Sequence[Task]) -> dict[str, int]:
    return {task.id: task.revision.number for task in tasks}


def carry_out(session: Session, tx: Transaction, proposals: Sequence[Proposal]) -> list[Applied]:
    results, faults = planning.plan(session, tx, proposals)
    refuse(faults[:1])
    _store(session, tx, results)
    return results


def _store(session: Session, tx: Transaction, results: Sequence[Applied]) -> None:
    tx.tasks.add([each.task for each in results if each.change == "created"])
    tx.tasks.add_revisions([each.task for each in results if each.change == "changed"])
    for each in results:
        if each.before and each.before != each.task:
            save_change(tx, each.before, each.task)
    changes = [each for each in results if each.change != "unchanged"]
    tx.audit.add([Change.of(each.task, session.actor.name, each.change, tx.now) for each in changes])
    for each in results:
        if each.stopped:
            tell(tx, each.task, [_stopped(each.task, tx.now)])


def _stopped(task: Task, now: datetime) -> Notice:
    message = f"{task.name} has stopped, because it changed. To go on: remit approve {task.name} --enable"
    return Notice.of(task, NoticeKind.ATTENTION, message, now)


def _require_free(session: Session, tx: Transaction, name: str) -> None:
    if tx.tasks.by_names(session.actor.owner, [name]):
        raise Refused(f"There is already a task named {name}. To change it: remit edit {name}", code="name-taken")


def _copy_name(session: Session, tx: Transaction, name: str) -> str:
    taken = set(tx.tasks.names(session.actor.owner))
    names = (f"{name}-copy" if number == 1 else f"{name}-copy-{number}" for number in range(1, len(taken) + 2))
    return next(each for each in names if each not in taken)
