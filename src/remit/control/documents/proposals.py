"""The JSON documents of proposals: changes to tasks that a model has asked for, or Remit has learned."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, TypedDict

from remit.control.documents.common import instant
from remit.control.documents.tasks import ReviewDocument, review
from remit.model.proposal import Action, ProposedChange, Standing
from remit.model.task import State
from remit.model.text.formats import Instant, format_rfc3339

if TYPE_CHECKING:
    from remit.control.proposals.decide import ProposalDecision, ProposalDetails


class ProposalDocument(TypedDict):
    """A change that a model has asked for or, to `confine`, permissions that were learned from a run."""

    id: str
    task_id: str
    task: str
    revision: int
    action: Action
    status: Standing
    proposer: str
    created_at: Instant
    expires_at: Instant
    decided_by: str | None
    decided_at: Instant | None
    run: Annotated[str | None, "The run that its permissions were learned from."]
    notes: Annotated[list[str], "What to weigh before allowing those, such as credentials among the paths."]


def proposal(change: ProposedChange) -> ProposalDocument:
    return {
        "id": change.id,
        "task_id": change.task_id,
        "task": change.task,
        "revision": change.revision,
        "action": change.action,
        "status": change.status,
        "proposer": change.proposer,
        "created_at": format_rfc3339(change.created_at),
        "expires_at": format_rfc3339(change.expires_at),
        "decided_by": change.decided_by,
        "decided_at": instant(change.decided_at),
        "run": change.run_id,
        "notes": list(change.notes),
    }


class ExaminedProposalDocument(ProposalDocument):
    diff: str | None
    review: Annotated[ReviewDocument | None, "What allowing a new definition would approve."]
    basis: Annotated[str, "To pass when allowing it."]


def examined_proposal(examined: "ProposalDetails") -> ExaminedProposalDocument:
    """Describe a proposal with all that a person needs to decide on it."""
    update = examined.review
    return {
        **proposal(examined.proposal),
        "diff": "\n".join(examined.diff) or None,
        "review": review(update, replace(examined.overview, task=update.offer.task)) if update else None,
        "basis": examined.basis,
    }


class DecidedProposalDocument(ProposalDocument):
    task_state: State
    task_revision: int


def decided_proposal(decided: "ProposalDecision") -> DecidedProposalDocument:
    """Describe a proposal that has been allowed or rejected, and where that leaves its task."""
    task = decided.task
    return {**proposal(decided.proposal), "task_state": task.state, "task_revision": task.revision.number}
