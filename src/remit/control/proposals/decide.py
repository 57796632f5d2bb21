"""The use cases with which a person lists, examines, allows and rejects proposed changes to tasks."""

from dataclasses import dataclass, replace
from datetime import datetime

from remit.control import lifecycle
from remit.control.approval import amend
from remit.control.approval.approve import make_offer_for_revision
from remit.control.approval.granting import expect_grant
from remit.control.approval.offer import Offer
from remit.control.approval.review import Review, build_reviews
from remit.control.learning.manifests import keep_lifted_limits
from remit.control.proposals.text import diff_proposed
from remit.control.queries.inspect import TaskOverview, load_overviews
from remit.control.session import Session, find_by_prefix, needs
from remit.control.tasks.plan import apply_proposals
from remit.manifest import ProposedTask
from remit.model.access.actor import Scope
from remit.model.advice import Command
from remit.model.confinement import Confinement
from remit.model.errors import Refused
from remit.model.ids import shorten_id
from remit.model.proposal import Action, ProposedChange, Standing, is_change_needed
from remit.model.task import Task
from remit.model.text.storable import make_storable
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
    Standing.VOID: "is void, since its task has changed, been deleted or been learned again",
}


@dataclass(frozen=True)
class ProposalDetails:
    """A proposal, with all that a person is shown before they decide on it."""

    proposal: ProposedChange
    overview: TaskOverview
    """The proposal's task, as it is now."""
    diff: list[str]
    """The change to the definition, if there is one."""
    review: Review | None
    """What allowing that change would approve. None if the task has no live grant, and so would be a draft."""

    @property
    def basis(self) -> str:
        """What the review was made from, to be passed to `allow_proposal`.

        That is the id of the grant to carry over, the fingerprint of a new one for learned permissions, or `NO_GRANT`.
        """
        if self.review and self.proposal.action is Action.CONFINE:
            return self.review.offer.fingerprint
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
        offer = _make_confining_offer(session, tx, task, proposal)
    if proposal.action is Action.UPDATE and proposal.definition and proposal.status is Standing.OPEN:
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
        if proposal.action is Action.CONFINE:
            task = _confine_task(session, tx, task, proposal, basis)
        elif proposal.definition:
            if basis is not None:
                _expect_basis(task, basis, tx.now)
            revision = amend.make_next_revision(task, proposal.definition, proposal.proposer, tx.now)
            task = amend.amend_task(session, tx, task, revision, **detail)
        elif is_change_needed(proposal.action, task, None, tx.now):
            task = lifecycle.apply_proposed_action(session, tx, task, proposal.action, **detail)
        return ProposalDecision(allowed, task)


@needs(Scope.ADMIN)
def save_proposal_as_draft(session: Session, prefix: str) -> ProposalDecision:
    """Store learned permissions as their task's next revision, and approve nothing. An enabled task stops."""
    with session.begin_change() as tx:
        proposal = require_open(_find_proposal(session, tx, prefix))
        if proposal.action is not Action.CONFINE or not proposal.definition:
            raise Refused("Only learned permissions can be saved as a draft.", code="not-learning")
        task = session.find_task_to_change(tx, proposal.task_id, proposal.revision)
        allowed = _close_proposal(session, tx, proposal, task, Standing.ALLOWED)
        [change] = apply_proposals(session, tx, [ProposedTask(task.name, proposal.definition, lambda _: task.name)])
        return ProposalDecision(allowed, change.task)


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
    """Find a proposal by the start of its id, or a learned one by its task's name, with its status up to date."""
    owner = session.actor.owner
    task = tx.tasks.get_by_names(owner, [make_storable(prefix)]).get(prefix)
    proposal = (task and tx.proposals.find_open_learned(task.id)) or find_by_prefix(
        prefix, lambda start: tx.proposals.list_by_prefix(owner, start, 2), "proposal", Command("inbox")
    )
    proposal = replace(proposal, status=proposal.get_status(tx.now))
    if proposal.action is Action.CONFINE and proposal.definition and proposal.status is Standing.OPEN:
        definition = keep_lifted_limits(session.find_task(tx, proposal.task_id), proposal.definition)
        return replace(proposal, definition=definition)
    return proposal


def _make_confining_offer(session: Session, tx: Transaction, task: Task, proposal: ProposedChange) -> Offer | None:
    """Work out the grant that allowing learned permissions would give. None for any other proposal, and for a draft."""
    if not (proposal.action is Action.CONFINE and proposal.definition and proposal.status is Standing.OPEN):
        return None
    revision = amend.make_next_revision(task, proposal.definition, session.actor.name, tx.now)
    return make_offer_for_revision(session, tx, task, revision)


def _confine_task(session: Session, tx: Transaction, task: Task, proposal: ProposedChange, basis: str | None) -> Task:
    """Store learned permissions as a new revision. A task with a live grant gets one for them, and keeps its state."""
    assert proposal.definition
    offer = _make_confining_offer(session, tx, task, proposal)
    if basis not in (None, offer.fingerprint if offer else NO_GRANT):
        raise Refused(f"The grant for {task.name} changed during review. Look at it again.", code="stale-grant")
    revision = amend.make_next_revision(task, proposal.definition, session.actor.name, tx.now)
    return amend.store_revision(session, tx, task, revision, offer, proposal=proposal.id)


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
    """Check that a sandbox works here, as any approval does, if the proposal would lead to a confined grant.

    The check starts a process, so it is done before the store is locked.
    """
    with session.store.read() as tx:
        proposal = _find_proposal(session, tx, prefix)
        task = session.find_task(tx, proposal.task_id)
        offer, grant = _make_confining_offer(session, tx, task, proposal), task.grant
    if offer:
        confinement = Confinement.from_definition(offer.task.definition, offer.authority, str(session.home.root))
        choose_sandbox(session.config.sandbox.use).check(confinement)
    elif proposal.definition and grant and not grant.authority.permissions.unconfined:
        choose_sandbox(session.config.sandbox.use)
