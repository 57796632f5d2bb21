"""What some proposals would do to the tasks that there are. Nothing here is stored."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from remit.control.session import Session
from remit.manifest import Proposal
from remit.manifest.errors import Place, fault_at, refuse
from remit.manifest.files import located
from remit.model.advice import Command, next_step
from remit.model.chains import Links
from remit.model.errors import BadInput
from remit.model.grants.carried_rights import as_granted, stating
from remit.model.ids import new_id
from remit.model.notices import Change, Notice, NoticeKind
from remit.model.revision import Revision
from remit.model.task import REMIND_AFTER, State, Task
from remit.schedule.due import IN_THE_PAST, is_set_in_the_past
from remit.store import Transaction
from remit.transitions.finish_runs import save_change
from remit.transitions.notices import notify_owner

_HINTED = 20
"""Looking for the nearest name takes a pass over all of them."""


@dataclass(frozen=True)
class Applied:
    task: Task
    change: Literal["created", "changed", "unchanged", "pruned"]
    stopped: bool = False
    """It was enabled, and is a draft now."""
    taken_from: str | None = None
    """Another manifest, in which a task of this name was defined differently."""
    before: Task | None = None

    @property
    def keeps_grant(self) -> bool:
        """Whether it changed only to request exactly what it had been granted."""
        return self.change == "changed" and self.task.grant is not None


def due_for_review(applied: Iterable[Applied]) -> list[str]:
    """Returns the ids of the applied tasks that are drafts."""
    return [each.task.id for each in applied if each.task.state is State.DRAFT]


def plan(
    session: Session,
    tx: Transaction,
    proposals: Sequence[Proposal],
    pruned: Collection[str] = (),
    trusted: Collection[str] = (),
) -> tuple[list[Applied], list[BadInput]]:
    """With what stands in their way. The `trusted` names may be parents, though they are not known to be tasks."""
    existing = tx.tasks.get_by_names(session.actor.owner, [proposal.name for proposal in proposals])
    results = [_planned(session, existing.get(each.name), each, tx.now) for each in proposals]
    faults, placed = [], []
    for each, proposal in zip(results, proposals, strict=True):
        if each.change != "unchanged":
            if is_set_in_the_past(each.before.definition if each.before else None, each.task.definition, tx.now):
                faults.append(fault_at(proposal.place, ("schedule",), IN_THE_PAST))
            placed.append((each.task, proposal.place))
        elif pruned and (after := each.task.definition.after) and after.task in pruned:
            placed.append((each.task, proposal.place))
    return results, [*faults, *faults_in_chains(session, tx, placed, pruned, trusted)]


def faults_in_chains(
    session: Session,
    tx: Transaction,
    placed: Sequence[tuple[Task, Place]],
    pruned: Collection[str] = (),
    trusted: Collection[str] = (),
) -> list[BadInput]:
    if not (places := {task.name: place for task, place in placed if task.definition.after}):
        return []
    changed = {task.name: task.definition.after for task, _ in placed}
    stored = tx.tasks.get_parent_names(session.actor.owner)
    parents = {child: parent for child, parent in stored.items() if child not in changed and child not in pruned}
    parents |= {name: after.task for name, after in changed.items() if after}
    names = {*tx.tasks.list_names(session.actor.owner), *changed, *trusted}.difference(pruned)
    return list(broken_links(parents, names, places, pruned))


def broken_links(
    parents: Mapping[str, str], names: Collection[str], places: Mapping[str, Place], pruned: Collection[str] = ()
) -> Iterator[BadInput]:
    """One fault for each link that is to blame."""
    links, blamed_already, told = Links(parents, names), set[str](), set[str]()
    # A new link can also push tasks that are not in this manifest too deep.
    for name in sorted(parents, key=lambda name: name not in places):
        blamed = next((each for each in links.line_to(name) if each in places), None)
        if blamed is None or blamed in blamed_already:
            continue
        try:
            if (parent := parents[name]) in pruned:
                raise BadInput(f"{parent} is no longer in any of these manifests, and would be pruned.")
            if parent not in names and len(blamed_already) >= _HINTED:
                raise BadInput(f"there is no task named {parent!r}.")
            links.check(name)
        except BadInput as error:
            blamed_already.add(blamed)
            if parent not in names or error.message not in told:
                yield fault_at(places[blamed], ("after", "task"), error.message)
            told.add(error.message)


def created(session: Session, name: str, text: str, source: str | None, now: datetime) -> Task:
    revision = Revision(1, text, session.actor.name, now)
    return Task(new_id(), session.actor.owner, name, revision, now, source, check_at=now + REMIND_AFTER)


def _planned(session: Session, before: Task | None, proposal: Proposal, now: datetime) -> Applied:
    if before is None:
        return Applied(created(session, proposal.name, proposal.text, proposal.source, now), "created")
    task = replace(before, source=proposal.source or before.source)
    if before.revision.text == proposal.text:
        return Applied(task, "unchanged", before=before)
    revision = Revision(before.revision.number + 1, proposal.text, session.actor.name, now)
    old, new = before.source, task.source
    taken_from = old if old and new and old != new and located(old) != located(new) else None
    held = task.grant and as_granted(task.grant, task.definition)
    if task.grant and held and proposal.text == stating(task.definition, held).to_text():
        # It only puts in writing what a person has approved, as an export does.
        authority = replace(task.grant.authority, denied=held.denied)
        grant = replace(task.grant, id=new_id(), authority=authority, revision=revision.number, granted_at=now)
        return Applied(replace(task, revision=revision, grant=grant), "changed", False, taken_from, before)
    return Applied(task.revised(revision), "changed", before.state is State.ENABLED, taken_from, before)


def carry_out(session: Session, tx: Transaction, proposals: Sequence[Proposal]) -> list[Applied]:
    results, faults = plan(session, tx, proposals)
    refuse(faults[:1])
    store(session, tx, results)
    return results


def store(session: Session, tx: Transaction, results: Sequence[Applied]) -> None:
    tx.tasks.add([each.task for each in results if each.change == "created"])
    tx.tasks.add_revisions([each.task for each in results if each.change == "changed"])
    for each in results:
        if each.keeps_grant and each.task.grant and each.before and each.before.grant:
            tx.grants.add(each.task.id, each.task.grant)
            tx.grants.add_tolerated_refusals(each.task.grant.id, tx.grants.get_tolerated_refusals(each.before.grant.id))
        if each.before and each.before != each.task:
            save_change(tx, each.before, each.task)
    changes = [each for each in results if each.change != "unchanged"]
    tx.audit.add([Change.of(each.task, session.actor.name, each.change, tx.now) for each in changes])
    for each in results:
        if each.stopped:
            notify_owner(tx, each.task, [_stopped(each.task, tx.now)])


def _stopped(task: Task, now: datetime) -> Notice:
    message = f"{task.name} has stopped, because it changed. " + next_step(
        "To go on", Command("approve", task.name, options="--enable")
    )
    return Notice.of(task, NoticeKind.ATTENTION, message, now)
