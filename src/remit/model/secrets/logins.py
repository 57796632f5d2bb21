"""An owner's logins to MCP servers. Each is kept as a secret, under a name that no grant can have."""

from typing import Protocol

from remit.model.advice import Advice, Command, next_step

_PREFIX = "REMIT_LOGIN_"


class LoginStore(Protocol):
    """One owner's logins, by the server's name. A login is the OAuth client's record of its tokens, as text.

    Both methods raise if the store is out of reach.
    """

    def get(self, server: str) -> str | None:
        """Return the login as it is now, or None if there is none."""

    def swap(self, server: str, expected: str, login: str) -> bool:
        """Replace a login if it is still `expected`, and return whether it was."""


def get_login_secret(server: str) -> str:
    """Return the name of the secret that holds the login to an MCP server."""
    return _PREFIX + server


def is_login_secret(name: str) -> bool:
    return name.startswith(_PREFIX)


def ask_to_log_in(server: str) -> Advice:
    return next_step("To log in", Command("server login", server, needs_terminal=True))
