"""Works out what new definitions (`ProposedTask`s) would do to an owner's tasks, and stores those changes."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from remit.control.session import Session
from remit.manifest import ProposedTask
from remit.manifest.errors import Place, fault_at, raise_faults
from remit.manifest.files import canonical_path
from remit.model.access.actor import Scope
from remit.model.advice import Command, next_step
from remit.model.errors import BadInput, Refused
from remit.model.grants.carried_rights import restate_definition, start_from_grant
from remit.model.ids import new_id
from remit.model.notices import AuditEntry, Notice, NoticeKind
from remit.model.revision import Revision
from remit.model.rules.chains import ChainGraph
from remit.model.task import REMIND_AFTER, State, Task
from remit.schedule.due import IN_THE_PAST, is_set_in_the_past
from remit.store import Transaction
from remit.transitions.finish_runs import save_task_change
from remit.transitions.notices import notify_owner

_MAX_HINTS = 20
"""How many faults may suggest the nearest name for a missing parent. Each hint takes a pass over all the names."""


@dataclass(frozen=True)
class TaskChange:
    """What applying a definition does to one task."""

    task: Task
    """The task after the change."""
    change: Literal["created", "changed", "unchanged", "pruned"]
    stopped: bool = False
    """Whether the task was enabled, and the change makes it a draft."""
    taken_from: str | None = None
    """The other manifest that the task came from, if this change takes it over."""
    before: Task | None = None

    @property
    def keeps_grant(self) -> bool:
        """Whether the task changed only to request exactly what it had been granted, and so stays approved."""
        return self.change == "changed" and self.task.grant is not None


def apply_proposals(session: Session, tx: Transaction, proposals: Sequence[ProposedTask]) -> list[TaskChange]:
    """Plan the proposals and store the result, or raise the first fault."""
    results, faults = plan_changes(session, tx, proposals)
    raise_faults(faults[:1])
    store_changes(session, tx, results)
    return results


def plan_changes(
    session: Session,
    tx: Transaction,
    proposals: Sequence[ProposedTask],
    pruned: Collection[str] = (),
    trusted: Collection[str] = (),
) -> tuple[list[TaskChange], list[BadInput]]:
    """Return what each proposal would do to its task, and the faults that stand in the way. Nothing is stored.

    `pruned` names the tasks that are about to be deleted. The `trusted` names may be parents, though they are not known
    to be tasks.
    """
    existing = tx.tasks.get_by_names(session.actor.owner, [proposal.name for proposal in proposals])
    results = [_plan_change(session, existing.get(proposal.name), proposal, tx.now) for proposal in proposals]
    tried = tx.tasks.get_only_tried(session.actor.owner, [each.task.name for each in results if not each.before])
    results = [_take_over(result, tried.get(result.task.name)) for result in results]
    faults, to_check = [], []
    for result, proposal in zip(results, proposals, strict=True):
        if result.change != "unchanged":
            if is_set_in_the_past(result.before.definition if result.before else None, result.task.definition, tx.now):
                faults.append(fault_at(proposal.place, ("schedule",), IN_THE_PAST))
            to_check.append((result.task, proposal.place))
        elif pruned and (after := result.task.definition.after) and after.task in pruned:
            to_check.append((result.task, proposal.place))
    return results, [*faults, *find_chain_faults(session, tx, to_check, pruned, trusted)]


def _plan_change(session: Session, before: Task | None, proposal: ProposedTask, now: datetime) -> TaskChange:
    """Work out what one proposal does to the task of its name, if there is one."""
    if before is None:
        return TaskChange(make_draft(session, proposal.name, proposal.text, proposal.source, now), "created")
    task = replace(before, source=proposal.source or before.source)
    if before.revision.text == proposal.text:
        return TaskChange(task, "unchanged", before=before)
    revision = Revision(before.revision.number + 1, proposal.text, session.actor.name, now)
    old_source, new_source = before.source, task.source
    taken_from = (
        old_source
        if old_source
        and new_source
        and old_source != new_source
        and canonical_path(old_source) != canonical_path(new_source)
        else None
    )
    granted = task.grant and start_from_grant(task.grant, task.definition)
    if task.grant and granted and proposal.text == restate_definition(task.definition, granted).to_text():
        # It only puts in writing what a person has approved, as an export does.
        authority = replace(task.grant.authority, denied=granted.denied)
        grant = replace(task.grant, id=new_id(), authority=authority, revision=revision.number, granted_at=now)
        return TaskChange(replace(task, revision=revision, grant=grant), "changed", False, taken_from, before)
    return TaskChange(task.with_revision(revision), "changed", before.state is State.ENABLED, taken_from, before)


def _take_over(result: TaskChange, tried: Task | None) -> TaskChange:
    """Give a new task the id under which it was tried, so that it keeps its trials and what they have spent."""
    return replace(result, task=replace(result.task, id=tried.id, created_at=tried.created_at)) if tried else result


def make_draft(session: Session, name: str, text: str, source: str | None, now: datetime) -> Task:
    """Make a draft at its first revision. Nothing is stored."""
    revision = Revision(1, text, session.actor.name, now)
    return Task(new_id(), session.actor.owner, name, revision, now, source, check_at=now + REMIND_AFTER)


def find_chain_faults(
    session: Session,
    tx: Transaction,
    placed: Sequence[tuple[Task, Place]],
    pruned: Collection[str] = (),
    trusted: Collection[str] = (),
) -> list[BadInput]:
    """Find the faults that these tasks' `after` keys would make in the owner's chains.

    Each task comes with the place where it was written, for its fault to point at.
    """
    if not (places := {task.name: place for task, place in placed if task.definition.after}):
        return []
    changed = {task.name: task.definition.after for task, _ in placed}
    stored = tx.tasks.get_parent_names(session.actor.owner)
    parents = {child: parent for child, parent in stored.items() if child not in changed and child not in pruned}
    parents |= {name: after.task for name, after in changed.items() if after}
    names = {*tx.tasks.list_names(session.actor.owner), *changed, *trusted}.difference(pruned)
    former_names = reversed(tx.renames.list_for_owner(session.actor.owner)) if session.may_read else ()
    renamed = {former.name: former.present_name for former in former_names}
    return list(find_broken_links(parents, names, places, pruned, renamed))


def find_broken_links(
    parents: Mapping[str, str],
    names: Collection[str],
    places: Mapping[str, Place],
    pruned: Collection[str] = (),
    renamed: Mapping[str, str] | None = None,
) -> Iterator[BadInput]:
    """Yield one fault for each task in `places` whose `after` is to blame for a broken chain.

    `parents` gives each task's parent, and `names` has every task that would exist. `renamed` gives the present
    name for each former one.
    """
    links, blamed_already, reported = ChainGraph(parents, names), set[str](), set[str]()
    # A new link can also push tasks that are not in this manifest too deep.
    for name in sorted(parents, key=lambda name: name not in places):
        blamed = next((ancestor for ancestor in links.list_ancestry(name) if ancestor in places), None)
        if blamed is None or blamed in blamed_already:
            continue
        try:
            if (parent := parents[name]) in pruned:
                raise BadInput(f"{parent} is no longer in any of these manifests, and would be pruned.")
            if parent not in names and renamed and parent in renamed:
                raise BadInput(f"{parent} has been renamed to {renamed[parent]}. Change the name here too.")
            if parent not in names and len(blamed_already) >= _MAX_HINTS:
                raise BadInput(f"there is no task named {parent!r}.")
            links.check(name)
        except BadInput as error:
            blamed_already.add(blamed)
            if parent not in names or error.message not in reported:
                yield fault_at(places[blamed], ("after", "task"), error.message)
            reported.add(error.message)


def require_no_former_names(session: Session, tx: Transaction, names: Collection[str]) -> None:
    """Refuse a new task the former name of another, unless the actor may approve.

    Messages that were sent before the rename say to approve that name, and a model's draft must not answer to them.
    """
    if names and not session.actor.has_scope(Scope.APPROVE):
        for former in tx.renames.list_for_owner(session.actor.owner):
            if former.name in names:
                raise Refused(f"Another task used to be named {former.name}. Choose another name.", code="name-taken")


def store_changes(session: Session, tx: Transaction, results: Sequence[TaskChange]) -> None:
    """Store planned changes, add them to the audit trail, and tell the owner of each task that they stop."""
    created = [result.task for result in results if result.change == "created"]
    require_no_former_names(session, tx, {task.name for task in created})
    tx.tasks.add_or_take_over(created)
    tx.tasks.add_revisions([result.task for result in results if result.change == "changed"])
    for result in results:
        if result.keeps_grant and result.task.grant and result.before and result.before.grant:
            tx.grants.add(result.task.id, result.task.grant)
            tx.grants.add_tolerated_refusals(
                result.task.grant.id, tx.grants.get_tolerated_refusals(result.before.grant.id)
            )
        if result.before and result.before != result.task:
            save_task_change(tx, result.before, result.task)
    changes = [result for result in results if result.change != "unchanged"]
    tx.audit.add([AuditEntry.for_task(result.task, session.actor.name, result.change, tx.now) for result in changes])
    for result in results:
        if result.stopped:
            notify_owner(tx, result.task, [_make_stopped_notice(result.task, tx.now)])


def _make_stopped_notice(task: Task, now: datetime) -> Notice:
    advice = next_step("To go on", Command("approve", task.name, options="--enable"))
    message = f"{task.name} has stopped, because it changed. " + advice
    return Notice.for_task(task, NoticeKind.ATTENTION, message, now)


def list_draft_ids(applied: Iterable[TaskChange]) -> list[str]:
    """Return the ids of the applied tasks that are drafts, and so need a review."""
    return [result.task.id for result in applied if result.task.state is State.DRAFT]
