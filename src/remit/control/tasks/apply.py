"""Works out what `remit apply` does with some manifests: which tasks it makes, changes, prunes and leaves behind.

`plan.py` decides for each task. This module adds what depends on the manifests as a whole, and does the pruning.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

from remit.control import lifecycle
from remit.control.session import Session
from remit.control.tasks import drift, former_names, plan
from remit.control.tasks.manifest_cache import read_applied_manifest
from remit.control.tasks.plan import TaskChange
from remit.manifest import LoadedManifests
from remit.manifest.errors import FileFault, raise_faults
from remit.manifest.files import canonical_path, is_manifest_candidate
from remit.model.access.actor import Scope
from remit.model.definition import Definition
from remit.model.proposal import Action
from remit.model.task import Task
from remit.store import Transaction
from remit.transitions.finish_runs import apply_grant_expiry


@dataclass(frozen=True)
class ApplyPlan:
    """What applying some manifests would do, or has done."""

    results: list[TaskChange]
    """The manifests' tasks in their order, and then those that are pruned."""
    left_behind: list[Task]
    """The tasks that are no longer in these manifests, and are not pruned."""
    orphaned: list[Task]
    """The tasks outside these manifests that run after one that is pruned."""
    drifts: dict[str, drift.Drift]
    """How each task that changes had come to differ from its manifest, by name."""

    @property
    def pruned(self) -> list[Task]:
        return [result.task for result in self.results if result.change == "pruned"]


def plan_manifests(session: Session, tx: Transaction, reading: LoadedManifests, *, prune: bool) -> ApplyPlan:
    """Work out what applying the manifests would do, and raise their faults if they have any. Nothing is stored."""
    if prune:
        session.require(Scope.CANCEL)
    left = [] if reading.faults else _find_left_behind(session, tx, reading)
    pruned = left if prune else []
    results, faults = plan_with_faults(session, tx, reading, {task.name for task in pruned})
    raise_faults(faults)
    drifts = _find_drifts(session, results)
    results += [TaskChange(task.as_deleted(), "pruned", before=task) for task in pruned]
    return ApplyPlan(results, [] if prune else left, _find_orphans(tx, pruned, reading), drifts)


def plan_with_faults(
    session: Session, tx: Transaction, reading: LoadedManifests, pruned: Collection[str] = ()
) -> tuple[list[TaskChange], list[FileFault]]:
    """Return what the manifests' tasks would become, and every fault, by file and line.

    A parent that has a fault of its own, or may be in a file that could not be read, is not also reported as missing.
    """
    trusted = set(reading.places)
    if not reading.is_complete:
        trusted |= {
            after.task for proposal in reading.proposals if (after := Definition.from_text(proposal.text).after)
        }
    results, faults = plan.plan_changes(session, tx, reading.proposals, pruned, trusted)
    outdated = former_names.find_outdated_names(session, tx, reading, lambda: _find_left_behind(session, tx, reading))
    return results, reading.sorted_faults([*outdated, *(fault for fault in faults if isinstance(fault, FileFault))])


def prune_tasks(session: Session, tx: Transaction, tasks: Sequence[Task]) -> dict[str, Task]:
    """Delete the tasks, and return them as deleted, by id."""
    deleted = {}
    for task in lifecycle.sort_children_first(tasks):
        present = apply_grant_expiry(tx, task)
        deleted[task.id] = lifecycle.apply_proposed_action(
            session, tx, present, Action.CANCEL, pruned_from=task.source or ""
        )
    return deleted


def _find_left_behind(session: Session, tx: Transaction, reading: LoadedManifests) -> list[Task]:
    """Find the tasks that came from these manifests, and are no longer in them.

    If a task's file is still there, it must have been read as a manifest. If it is gone, it must have been in one of
    the folders that were searched.
    """
    read_files = {canonical_path(manifest.source) for manifest in reading.manifests if manifest.source}
    folders = [folder.resolve() for folder in reading.listing.folders]

    @cache
    def is_covered(source: str) -> bool:
        if (file := canonical_path(source)) in read_files:
            return True
        inside = (file.relative_to(folder) for folder in folders if file.is_relative_to(folder))
        return any(map(is_manifest_candidate, inside)) and not file.exists()

    other_names = [name for name in tx.tasks.list_names(session.actor.owner) if name not in reading.places]
    other_tasks = tx.tasks.get_by_names(session.actor.owner, other_names)
    return [task for name in other_names if (task := other_tasks[name]).source and is_covered(task.source)]


def _find_orphans(tx: Transaction, pruned: Sequence[Task], reading: LoadedManifests) -> list[Task]:
    """Find the tasks outside these manifests that run after one of the pruned tasks."""
    names = {task.name for task in pruned}
    children = (child for task in pruned if task.has_children for child in tx.tasks.list_children(task))
    return [child for child in children if child.name not in names and child.name not in reading.places]


def _find_drifts(session: Session, results: Sequence[TaskChange]) -> dict[str, drift.Drift]:
    """Return how each changed task differs from the manifest that it came from, by name."""
    changed = [
        (result.before, result.task) for result in results if result.change == "changed" and not result.taken_from
    ]
    sources = {before.source for before, _ in changed if before and before.source}
    applied_manifests = {source: read_applied_manifest(session, source) for source in sources}
    return {
        task.name: found
        for before, task in changed
        if before
        and before.source
        and (found := drift.classify_drift(before, task.revision.text, applied_manifests[before.source]))
    }
