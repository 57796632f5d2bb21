"""Finds the URL of the server that serves a session's home."""

from remit.control.session import Session
from remit.server_address import DEFAULT_PORT, find_server_url


def get_server_url(session: Session) -> str:
    """Return the server's URL, with no slash at the end. If no server is listening, the URL that one would have."""
    return find_server_url(session.home) or session.config.api.url_at(session.config.api.port or DEFAULT_PORT)


def is_server_listening(session: Session) -> bool:
    return find_server_url(session.home) is not None
