"""The use cases for learning at once: a grant for one watched run, and what that run has led to."""

from dataclasses import dataclass, replace

from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.granting import expect_grant
from remit.control.approval.offer import Offer
from remit.control.approval.one_run import grant_one_run
from remit.control.approval.review import Review, build_reviews
from remit.control.approval.script_pins import pin_scripts
from remit.control.halt import refuse_if_halted
from remit.control.learning.eligibility import explain_why_not_learnable, require_admin
from remit.control.runs.parameters import accept_values
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.access.permissions import Permissions
from remit.model.definition import Definition
from remit.model.errors import Refused
from remit.model.messages.learning import explain_no_proposal
from remit.model.parameters import GivenValues
from remit.model.proposal import ProposedChange
from remit.model.run import Run, RunExtras, Trigger
from remit.model.task import State


@dataclass(frozen=True)
class LearningResult:
    """What a watched run has led to. While the run is live, that is nothing yet."""

    run: Run
    proposal: ProposedChange | None = None
    why_none: str | None = None
    """Why a finished run has led to no proposal."""

    @property
    def is_learned(self) -> bool:
        """Whether the run has shown what its task needs, even if that is what the task already requests."""
        outcome = self.run.outcome
        return bool(outcome and not outcome.reason and outcome.learned and outcome.learned.permissions)

    @property
    def permissions(self) -> Permissions | None:
        text = self.proposal and self.proposal.definition
        return Definition.from_text(text).permissions if text else None


@needs(Scope.ADMIN)
def offer_one_run(session: Session, name: str, revision: int | None = None) -> Offer:
    """Work out the grant for one unconfined run of a task, or refuse if it cannot be learned. Nothing is stored."""
    with session.store.read() as tx:
        require_admin(session, tx)
        task = session.find_task_to_change(tx, name, revision)
        refuse_if_halted(session, tx)
    [offer] = make_offers(session, [task.id], GrantTerms(keeps_path=True), task.revision.number)
    held = offer.authority.permissions
    permissions = Permissions(secrets=held.secrets, setup_secrets=held.setup_secrets, unconfined=True)
    authority = replace(offer.authority, permissions=permissions, toolchains=(), ignored=(), denied=())
    if reason := explain_why_not_learnable(session, task, authority):
        raise Refused(reason, code="cannot-learn")
    # What its setup may install, and so what is pinned, follows from the permissions.
    return pin_scripts(session, [replace(offer, authority=authority, expires_at=None, duration=None, carried=None)])[0]


@needs(Scope.ADMIN)
def review_one_run(session: Session, name: str) -> Review:
    """Build what a person is shown before they say yes to one run. Its offer is for `start_one_run`."""
    [review] = build_reviews(session, [offer_one_run(session, name)])
    return review


@needs(Scope.ADMIN)
def start_one_run(
    session: Session, offer: Offer, parameters: GivenValues = (), *, reserved_for: str | None = None
) -> Run:
    """Store an offer from `offer_one_run` as the grant of one new run, and return that run.

    `reserved_for` is the id of the worker that should take the run.
    """
    with session.begin_change() as tx:
        require_admin(session, tx)
        task = session.find_task_to_change(tx, offer.task.id, offer.task.revision.number)
        expect_grant(task, offer.task.grant.id if offer.task.grant else None)
        extras = RunExtras(parameters=accept_values(session, task.name, task.definition, parameters))
        return grant_one_run(session, tx, task, offer.authority, Trigger.LEARN, extras, reserved_for)


@needs(Scope.READ)
def get_learning_result(session: Session, prefix: str) -> LearningResult:
    """Return what a run has led to. Raises Refused if it was not watched in order to learn."""
    with session.store.read() as tx:
        run = session.find_run(tx, prefix)
        if not run.is_learning:
            raise Refused(f"That run of {run.task} was not watched in order to learn.", code="not-learning")
        if proposal := tx.proposals.find_for_run(run.task_id, run.id):
            return LearningResult(run, replace(proposal, status=proposal.get_status(tx.now)))
        if not (outcome := run.outcome):
            return LearningResult(run)
        if not LearningResult(run).is_learned:
            return LearningResult(run, why_none=explain_no_proposal(run.task, outcome))
        task = session.find_task(tx, run.task_id)
    if task.revision.number != run.revision or task.state is State.DELETED:
        return LearningResult(run, why_none=f"{run.task} has changed since that run began, so nothing is proposed.")
    if task.definition.permissions.unconfined:
        return LearningResult(run, why_none=f"{run.task} was no longer watched when that run ended.")
    return LearningResult(run, why_none=f"{run.task} already requests just what its run needed.")
