"""Making and changing tasks. Whatever is new or changed is a draft."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from remit.closing.changes import save_change
from remit.closing.telling import tell
from remit.control.session import Session, expect_revision, needs
from remit.manifest import Proposal, read_keys, read_manifest
from remit.manifest.paths import Paths
from remit.manifest.reader import Place, fault_at
from remit.model.actor import Scope
from remit.model.chains import Links
from remit.model.definition import Definition
from remit.model.errors import BadInput, Refused
from remit.model.ids import new_id
from remit.model.records import Change, Notice, NoticeKind
from remit.model.revision import Revision
from remit.model.task import REMIND_AFTER, State, Task, check_name
from remit.schedule.due import IN_THE_PAST, is_set_in_the_past
from remit.store import Transaction


@dataclass(frozen=True)
class Applied:
    task: Task
    change: Literal["created", "changed", "unchanged"]
    stopped: bool = False
    """It was enabled, and is a draft now."""
    taken_from: str | None = None
    """Another manifest, in which a task of this name was defined differently."""


@needs(Scope.WRITE)
def apply(session: Session, manifest: Path) -> list[Applied]:
    proposals = _read(session, manifest)
    with session.changing() as tx:
        return carry_out(session, tx, proposals)


@needs(Scope.WRITE)
def check(session: Session, manifest: Path) -> list[Applied]:
    """What `apply` would do."""
    proposals = _read(session, manifest)
    with session.store.read() as tx:
        return [applied for _, applied in _plan(session, tx, proposals)]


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
    proposals = _read(session, manifest, _folder_of(session, seen.definition))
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
        copy = _created(session, new_name, original.revision.text, None, tx.now)
        _check_chains(session, tx, [(copy, lambda _: copy.name)])
        tx.tasks.add([copy])
        session.record(tx, copy, "created", copy_of=original.name)
        return copy


def _folder_of(session: Session, earlier: Definition | None) -> Path:
    return Path(earlier.workspace) if earlier and not earlier.repository else session.folder


def _read(session: Session, manifest: Path, folder: Path | None = None) -> list[Proposal]:
    def earlier(names: list[str]) -> dict[str, Definition]:
        with session.store.read() as tx:
            return {name: task.definition for name, task in tx.tasks.by_names(session.actor.owner, names).items()}

    return read_manifest(manifest, Paths(session.home, session.person), session.config, earlier, folder)


def _plan(session: Session, tx: Transaction, proposals: Sequence[Proposal]) -> list[tuple[Task | None, Applied]]:
    existing = tx.tasks.by_names(session.actor.owner, [proposal.name for proposal in proposals])
    plan = [(existing.get(each.name), _planned(session, existing.get(each.name), each, tx.now)) for each in proposals]
    placed = zip((applied for _, applied in plan), proposals, strict=True)
    _check_chains(
        session, tx, [(applied.task, each.place) for applied, each in placed if applied.change != "unchanged"]
    )
    return plan


def _check_chains(session: Session, tx: Transaction, placed: Sequence[tuple[Task, Place]]) -> None:
    places = {task.name: place for task, place in placed if task.definition.after}
    if not places:
        return
    changed = {task.name: task.definition.after for task, _ in placed}
    parents = {child: parent for child, parent in tx.tasks.parents(session.actor.owner).items() if child not in changed}
    parents |= {name: after.task for name, after in changed.items() if after}
    links = Links(parents, {*tx.tasks.names(session.actor.owner), *changed})
    # A new link can also push tasks that are not in this manifest too deep.
    for name in sorted(parents, key=lambda name: name not in places):
        if blamed := next((each for each in links.line_to(name) if each in places), None):
            try:
                links.check(name)
            except BadInput as error:
                raise fault_at(places[blamed], ("after", "task"), error.message) from error


def _planned(session: Session, before: Task | None, proposal: Proposal, now: datetime) -> Applied:
    if before is None:
        applied = Applied(_created(session, proposal.name, proposal.text, proposal.source, now), "created")
    else:
        task = replace(before, source=proposal.source or before.source)
        if before.revision.text == proposal.text:
            return Applied(task, "unchanged")
        revision = Revision(before.revision.number + 1, proposal.text, session.actor.name, now)
        taken_from = before.source if before.source != task.source else None
        applied = Applied(task.revised(revision), "changed", before.state is State.ENABLED, taken_from)
    if is_set_in_the_past(before.definition if before else None, applied.task.definition, now):
        raise fault_at(proposal.place, ("schedule",), IN_THE_PAST)
    return applied


def carry_out(session: Session, tx: Transaction, proposals: Sequence[Proposal]) -> list[Applied]:
    plan = _plan(session, tx, proposals)
    results = [applied for _, applied in plan]
    tx.tasks.add([each.task for each in results if each.change == "created"])
    tx.tasks.add_revisions([each.task for each in results if each.change == "changed"])
    for before, applied in plan:
        if before and before != applied.task:
            save_change(tx, before, applied.task)
    changes = [each for each in results if each.change != "unchanged"]
    tx.audit.add([Change.of(each.task, session.actor.name, each.change, tx.now) for each in changes])
    for each in results:
        if each.stopped:
            tell(tx, each.task, [_stopped(each.task, tx.now)])
    return results


def _stopped(task: Task, now: datetime) -> Notice:
    message = f"{task.name} has stopped, because it changed. To go on: remit approve {task.name} --enable"
    return Notice.of(task, NoticeKind.ATTENTION, message, now)


def _created(session: Session, name: str, text: str, source: str | None, now: datetime) -> Task:
    revision = Revision(1, text, session.actor.name, now)
    return Task(new_id(), session.actor.owner, name, revision, now, source, check_at=now + REMIND_AFTER)


def _require_free(session: Session, tx: Transaction, name: str) -> None:
    if tx.tasks.by_names(session.actor.owner, [name]):
        raise Refused(f"There is already a task named {name}. To change it: remit edit {name}", code="name-taken")


def _copy_name(session: Session, tx: Transaction, name: str) -> str:
    taken = set(tx.tasks.names(session.actor.owner))
    names = (f"{name}-copy" if number == 1 else f"{name}-copy-{number}" for number in range(1, len(taken) + 2))
    return next(each for each in names if each not in taken)
