"""Routes that list, show, allow and reject proposals: changes to tasks that a model asks for or Remit learned."""

from remit.api.paging import PageDocument, Paging, page_document, slice_page
from remit.api.parsing import Body
from remit.api.routing import Caller, Id, Routes
from remit.control import documents
from remit.control.disclosure import hide_error_details
from remit.control.documents.proposals import DecidedProposalDocument, ExaminedProposalDocument, ProposalDocument
from remit.control.proposals import decide

router = Routes("Proposals")


class Allowing(Body):
    basis: str | None = None
    """As the proposal gave it. Nothing is done if the task's grant has changed since."""


@router.declare("GET /proposals", decide.list_open_proposals)
def list_proposals(session: Caller, window: Paging) -> PageDocument[ProposalDocument]:
    """The open ones."""
    listing = slice_page(
        decide.list_open_proposals(session), window, lambda item: f"{item.created_at} {item.id}", descending=True
    )
    return page_document(listing, documents.proposal)


@router.declare("GET /proposals/{proposal}", decide.examine_proposal)
def get_proposal(session: Caller, proposal: Id) -> ExaminedProposalDocument:
    """Show this to whoever is to decide."""
    return documents.examined_proposal(decide.examine_proposal(session, proposal))


@router.declare("POST /proposals/{proposal}/allow", decide.allow_proposal)
def allow_proposal(session: Caller, proposal: Id, body: Allowing) -> DecidedProposalDocument:
    """It also needs the scope of what was proposed: `schedule.cancel` to delete, else `schedule.write`."""
    with hide_error_details(session, proposal):
        return documents.decided_proposal(decide.allow_proposal(session, proposal, body.basis))


@router.declare("POST /proposals/{proposal}/reject", decide.reject_proposal)
def reject_proposal(session: Caller, proposal: Id) -> DecidedProposalDocument:
    return documents.decided_proposal(decide.reject_proposal(session, proposal))
