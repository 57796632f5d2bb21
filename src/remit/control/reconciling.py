"""What some manifests, taken together, would do: what they make, change, prune and leave behind."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from remit.control import drift, planning, pruning
from remit.control.planning import Applied
from remit.control.session import Session
from remit.control.stamps import read_stamp
from remit.manifest import Reading
from remit.manifest.places import FileFault, refuse
from remit.model.actor import Scope
from remit.model.definition import Definition
from remit.model.task import Task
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


def reconcile(session: Session, tx: Transaction, reading: Reading, *, prune: bool) -> Plan:
    if prune:
        session.require(Scope.CANCEL)
    left = [] if reading.faults else pruning.left_behind(session, tx, reading)
    pruned = left if prune else []
    results, faults = judge(session, tx, reading, {task.name for task in pruned})
    refuse(faults)
    drifts = _drifts(session, results)
    results += [Applied(task.deleted(), "pruned", before=task) for task in pruned]
    return Plan(results, [] if prune else left, pruning.orphaned(tx, pruned, reading), drifts)


def judge(
    session: Session, tx: Transaction, reading: Reading, pruned: Collection[str] = ()
) -> tuple[list[Applied], list[FileFault]]:
    """What its tasks would become, and every fault. A parent that is at fault, or may be unread, is not missed too."""
    trusted = set(reading.places)
    if not reading.is_whole:
        trusted |= {after.task for each in reading.proposals if (after := Definition.from_text(each.text).after)}
    results, faults = planning.plan(session, tx, reading.proposals, pruned, trusted)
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
