"""What some manifests, taken together, would do: what they make, change, prune and leave behind."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

from remit.control import lifecycle
from remit.control.session import Session
from remit.control.tasks import drift, plan
from remit.control.tasks.manifest_cache import read_stamp
from remit.control.tasks.plan import Applied
from remit.manifest import Reading
from remit.manifest.errors import FileFault, refuse
from remit.manifest.files import is_sought, located
from remit.model.access.actor import Scope
from remit.model.chains import Links
from remit.model.definition import Definition
from remit.model.proposal import Action
from remit.model.task import Task
from remit.store import Transaction
from remit.transitions.finish_runs import with_expiry_applied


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


def reconcile(session: Session, tx: Transaction, reading: Reading, *, prune: bool) -> Plan:
    if prune:
        session.require(Scope.CANCEL)
    left = [] if reading.faults else left_behind(session, tx, reading)
    pruned = left if prune else []
    results, faults = judge(session, tx, reading, {task.name for task in pruned})
    refuse(faults)
    drifts = _drifts(session, results)
    results += [Applied(task.deleted(), "pruned", before=task) for task in pruned]
    return Plan(results, [] if prune else left, orphaned(tx, pruned, reading), drifts)


def judge(
    session: Session, tx: Transaction, reading: Reading, pruned: Collection[str] = ()
) -> tuple[list[Applied], list[FileFault]]:
    """What its tasks would become, and every fault. A parent that is at fault, or may be unread, is not missed too."""
    trusted = set(reading.places)
    if not reading.is_whole:
        trusted |= {after.task for each in reading.proposals if (after := Definition.from_text(each.text).after)}
    results, faults = plan.plan(session, tx, reading.proposals, pruned, trusted)
    return results, reading.in_order([each for each in faults if isinstance(each, FileFault)])


def _drifts(session: Session, results: Sequence[Applied]) -> dict[str, drift.Drift]:
    changed = [(each.before, each.task) for each in results if each.change == "changed" and not each.taken_from]
    sources = {before.source for before, _ in changed if before and before.source}
    stamps = {source: read_stamp(session, source) for source in sources}
    return {
        task.name: found
        for before, task in changed
        if before and before.source and (found := drift.between(before, task.revision.text, stamps[before.source]))
    }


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

    others = [name for name in tx.tasks.list_names(session.actor.owner) if name not in reading.places]
    found = tx.tasks.get_by_names(session.actor.owner, others)
    return [task for name in others if (task := found[name]).source and is_covered(task.source)]


def orphaned(tx: Transaction, pruned: Sequence[Task], reading: Reading) -> list[Task]:
    """Tasks from elsewhere that run after one of these."""
    names = {task.name for task in pruned}
    children = (child for task in pruned if task.has_children for child in tx.tasks.list_children(task))
    return [child for child in children if child.name not in names and child.name not in reading.places]


def prune(session: Session, tx: Transaction, tasks: Sequence[Task]) -> dict[str, Task]:
    """Children go first, so that none raises an alarm about a parent that it is about to follow."""
    links = Links({task.name: task.definition.after.task for task in tasks if task.definition.after}, ())
    deleted = {}
    for task in sorted(tasks, key=lambda task: -len(links.line_to(task.name))):
        present = with_expiry_applied(tx, task)
        deleted[task.id] = lifecycle.carry_out(session, tx, present, Action.CANCEL, pruned_from=task.source or "")
    return deleted
