"""Changes that models have asked for."""

from remit.api.paging import Paging, page, sliced
from remit.api.parsing import Body
from remit.api.routing import Caller, Id, Routes
from remit.api.shapes.common import Page
from remit.api.shapes.tasks import DecidedProposal, ExaminedProposal, Proposal
from remit.control.disclosure import without_details
from remit.control.documents import Document
from remit.control.proposals import decide

router = Routes("Proposals")


class Allowing(Body):
    basis: str | None = None
    """As the proposal gave it. Nothing is done if the task's grant has changed since."""


@router.offer("GET /proposals", decide.listed, Page[Proposal])
def list_proposals(session: Caller, window: Paging) -> Document:
    """The open ones."""
    found = sliced(decide.listed(session), window, lambda each: f"{each.created_at} {each.id}", descending=True)
    return page(found, decide.document)


@router.offer("GET /proposals/{proposal}", decide.examine, ExaminedProposal)
def get_proposal(session: Caller, proposal: Id) -> Document:
    """Show this to whoever is to decide."""
    return decide.document(decide.examine(session, proposal))


@router.offer("POST /proposals/{proposal}/allow", decide.allow, DecidedProposal)
def allow_proposal(session: Caller, proposal: Id, body: Allowing) -> Document:
    """It also needs the scope of what was proposed: `schedule.cancel` to delete, else `schedule.write`."""
    with without_details(session, proposal):
        return decide.document(decide.allow(session, proposal, body.basis))


@router.offer("POST /proposals/{proposal}/reject", decide.reject, DecidedProposal)
def reject_proposal(session: Caller, proposal: Id) -> Document:
    return decide.document(decide.reject(session, proposal))
