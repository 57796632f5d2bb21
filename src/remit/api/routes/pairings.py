"""Routes for the chat accounts that may answer a two-way channel."""

from typing import Annotated

from fastapi import Path

from remit.api.paging import PageDocument, Paging, page_document, slice_page
from remit.api.parsing import Body
from remit.api.routing import Caller, Routes
from remit.control.bots import pairing
from remit.control.documents import pairings as documents
from remit.control.documents.pairings import PairingCodeDocument, PairingDocument, UnpairedDocument

router = Routes("Channels")


class NewPairing(Body):
    channel: str
    """A Telegram or Slack channel."""
    owner: str | None = None
    """Whom the account will act for. By default, whom this token does."""


@router.declare("GET /pairings", pairing.list_pairings)
def list_pairings(session: Caller, window: Paging) -> PageDocument[PairingDocument]:
    """Your paired chat accounts, oldest first."""
    listed = pairing.list_pairings(session)
    listing = slice_page(listed, window, lambda status: f"{status.pairing.created_at} {status.pairing.token_id}")
    return page_document(listing, documents.pairing_status)


@router.declare("POST /pairings", pairing.create_code, 201, repeat="shown-once")
def create_pairing_code(session: Caller, body: NewPairing) -> PairingCodeDocument:
    """The chat account that sends the code to the channel's bot is paired."""
    return documents.pairing_code(pairing.create_code(session, body.channel, body.owner))


@router.declare("DELETE /pairings/{channel}", pairing.unpair)
def unpair(session: Caller, channel: Annotated[str, Path(description="The channel's name.")]) -> UnpairedDocument:
    return documents.unpaired(pairing.unpair(session, channel))
