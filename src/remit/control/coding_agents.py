"""What approval pins of a coding agent, and what review says of it."""

from typing import TYPE_CHECKING

from remit.control.session import Session
from remit.model.definition import Definition
from remit.model.request import Authority

if TYPE_CHECKING:
    from remit.control.approve import Offer


def pinned(session: Session, definition: Definition, authority: Authority) -> Authority:
    return authority


def policies(offer: "Offer") -> dict[str, str]:
    return {}


def warnings(session: Session, offer: "Offer") -> list[str]:
    return []
