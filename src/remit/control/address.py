"""Where this home's server is reached."""

from remit.control.session import Session
from remit.server_address import USUAL_PORT, listening_at


def url_of(session: Session) -> str:
    """With no slash at the end. If none is listening, where one would."""
    return listening_at(session.home) or session.config.api.url_at(session.config.api.port or USUAL_PORT)


def is_served(session: Session) -> bool:
    return listening_at(session.home) is not None
