"""The use cases with which a person lists, examines, allows and rejects the changes that models have proposed."""

from dataclasses import dataclass, replace
from datetime import datetime

from remit.control import lifecycle
from remit.control.approval import amend
from remit.control.approval.granting import expect_grant
from remit.control.approval.review import Review, build_reviews
from remit.control.proposals.text import diff_proposed
from remit.control.queries.inspect import TaskOverview, load_overviews
from remit.control.session import Session, find_by_prefix, needs
from remit.model.access.actor import Scope
from remit.model.advice import Command
from remit.model.errors import Refused
from remit.model.ids import shorten_id
from remit.model.proposal import ProposedChange, Standing, is_change_needed
from remit.model.task import Task
from remit.sandbox.choose import choose_sandbox
from remit.store import Transaction
from remit.transitions.finish_runs import apply_grant_expiry
from remit.transitions.notices import close_proposals

NO_GRANT = "none"
"""The basis of a proposal that was examined with no grant to carry over."""

_CLOSED_WORDING = {
    Standing.ALLOWED: "has been allowed already",
    Standing.REJECTED: "has been rejected",
    Standing.EXPIRED: "has expired",
    Standing.VOID: "is void, since its task has changed or been deleted",
}


@dataclass(frozen=True)
class ProposalDetails:
    """A proposal, with all that a person is shown before they decide on it."""

    proposal: ProposedChange
    overview: TaskOverview
    """The proposal's task, as it is now."""
    diff: list[str]
    """The change to the definition. Empty for all but an update."""
    review: Review | None
    """What allowing an open update would approve. None if the task has no live grant, and so would be a draft."""

    @property
    def basis(self) -> str:
        """The id of the grant that the review was made from, or `NO_GRANT`, to be passed to `allow_proposal`."""
        grant = self.overview.task.grant
        return grant.id if grant and self.review else NO_GRANT


@dataclass(frozen=True)
class ProposalDecision:
    """A proposal that has just been allowed or rejected, and its task afterwards."""

    proposal: ProposedChange
    task: Task


@needs(Scope.READ)
def list_open_proposals(session: Session) -> list[ProposedChange]:
    """List the owner's open proposals, newest first. They are too few to need pages."""
    with session.store.read() as tx:
        return tx.proposals.list_open_for_owner(session.actor.owner, tx.now)


@needs(Scope.READ)
def examine_proposal(session: Session, prefix: str) -> ProposalDetails:
    """Find a proposal, open or not, by the start of its id, and gather what a person needs to decide on it.

    Its notice in the inbox has the same id.
    """
    with session.store.read() as tx:
        proposal = _find_proposal(session, tx, prefix)
        [overview] = load_overviews(tx, [task := session.find_task(tx, proposal.task_id)])
        old = tx.tasks.get_revision(task.id, proposal.revision).definition
    offer = None
    if proposal.definition and proposal.status is Standing.OPEN:
        revision = amend.make_next_revision(task, proposal.definition, proposal.proposer, tx.now)
        offer = amend.make_carry_over_offer(task, revision, tx.now)
    review = next(build_reviews(session, [offer])) if offer else None
    return ProposalDetails(proposal, overview, diff_proposed(old, proposal.definition), review)


@needs(Scope.APPROVE)
def allow_proposal(session: Session, prefix: str, basis: str | None = None) -> ProposalDecision:
    """Make the change that a proposal asks for. The actor needs that action's own scope too.

    If the `basis` from `examine_proposal` is given, an update is refused when the task's grant has changed since.
    """
    _require_sandbox(session, prefix)
    with session.begin_change() as tx:
        proposal = require_open(_find_proposal(session, tx, prefix))
        session.require(proposal.action.scope)
        task = apply_grant_expiry(tx, session.find_task_to_change(tx, proposal.task_id, proposal.revision))
        # Close the proposal first, or the change itself would make it void.
        allowed = _close_proposal(session, tx, proposal, task, Standing.ALLOWED)
        detail = {"proposal": proposal.id, "proposer": proposal.proposer}
        if proposal.definition:
            if basis is not None:
                _expect_basis(task, basis, tx.now)
            revision = amend.make_next_revision(task, proposal.definition, proposal.proposer, tx.now)
            task = amend.amend_task(session, tx, task, revision, **detail)
        elif is_change_needed(proposal.action, task, None, tx.now):
            task = lifecycle.apply_proposed_action(session, tx, task, proposal.action, **detail)
        return ProposalDecision(allowed, task)


@needs(Scope.APPROVE)
def reject_proposal(session: Session, prefix: str) -> ProposalDecision:
    with session.begin_change() as tx:
        proposal = require_open(_find_proposal(session, tx, prefix))
        task = session.find_task(tx, proposal.task_id)
        return ProposalDecision(_close_proposal(session, tx, proposal, task, Standing.REJECTED), task.as_of(tx.now))


def require_open(proposal: ProposedChange) -> ProposedChange:
    """Return the proposal, or raise Refused if it no longer waits for a decision."""
    if proposal.status is not Standing.OPEN:
        raise Refused(f"Proposal {shorten_id(proposal.id)} {_CLOSED_WORDING[proposal.status]}.", code="not-waiting")
    return proposal


def _find_proposal(session: Session, tx: Transaction, prefix: str) -> ProposedChange:
    """Find a proposal by the start of its id, with its status brought up to date."""
    owner = session.actor.owner
    proposal = find_by_prefix(
        prefix, lambda start: tx.proposals.list_by_prefix(owner, start, 2), "proposal", Command("inbox")
    )
    return replace(proposal, status=proposal.get_status(tx.now))


def _expect_basis(task: Task, basis: str, now: datetime) -> None:
    """Raise Refused if the task's live grant is not the one that was examined.

    A grant that has expired counts as none, as nothing of it would be carried over.
    """
    expect_grant(task if task.has_live_grant(now) else replace(task, grant=None), None if basis == NO_GRANT else basis)


def _close_proposal(
    session: Session, tx: Transaction, proposal: ProposedChange, task: Task, status: Standing
) -> ProposedChange:
    close_proposals(tx, [proposal], status, session.actor.name)
    session.audit_task_change(tx, task, status, proposal=proposal.id)
    return replace(proposal, status=status, decided_by=session.actor.name, decided_at=tx.now)


def _require_sandbox(session: Session, prefix: str) -> None:
    """Check that a sandbox works here, as any approval does, if the proposal would carry a confined grant over.

    The check starts a process, so it is done before the store is locked.
    """
    with session.store.read() as tx:
        proposal = _find_proposal(session, tx, prefix)
        grant = session.find_task(tx, proposal.task_id).grant
    if proposal.definition and grant and not grant.authority.permissions.unconfined:
        choose_sandbox(session.config.sandbox.use)
