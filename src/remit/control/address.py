"""Finds the URL of the server that serves a session's home."""

from remit.control.session import Session
from remit.server_address import DEFAULT_PORT, listening_at


def get_server_url(session: Session) -> str:
    """Return the server's URL, with no slash at the end. If no server is listening, the URL that one would have."""
    return listening_at(session.home) or session.config.api.url_at(session.config.api.port or DEFAULT_PORT)


def is_served(session: Session) -> bool:
    return listening_at(session.home) is not None
