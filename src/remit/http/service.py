"""The state that all requests to one HTTP server share, and how a request's token becomes a session."""

import time
from dataclasses import replace

from starlette.requests import Request

from remit.config import Config, LiveConfig
from remit.config.live import FallbackConfig
from remit.control.approval.script_pins import remembers_shown_scripts
from remit.control.authenticate import authenticate
from remit.control.session import Session
from remit.home import Home
from remit.http.rate_limits import Rate, RateLimiter
from remit.model.access.tokens import TokenKind
from remit.model.advice import Command, next_step
from remit.model.errors import Unauthenticated
from remit.model.limits import KIB, MIB
from remit.store import Store

REQUESTS = Rate(2_000, 200, "200 requests a second")
CHANGES = Rate(1_000, 20, "20 changes a second")
CHANGED_BYTES = Rate(128 * MIB, 4 * KIB, "128 MiB of changes at once, and 14 MiB an hour after that")


class Service:
    """Holds the store, the config and the rate limits for the API, the web pages and MCP."""

    def __init__(self, store: Store, home: Home, url: str) -> None:
        self.store = store
        self.home = home
        self.url = url
        """The server's address, with no slash at the end."""
        self.config = LiveConfig(home, Config())
        self._fallback_config = FallbackConfig(home)
        self.is_closing = False
        """Set when the server is shutting down, so that open streams end."""
        self.mcp_clients = 0
        """How many tokens have MCP sessions, which last from one request to the next."""
        self._requests = RateLimiter(REQUESTS)
        self._changes = RateLimiter(CHANGES)
        self._changed_bytes = RateLimiter(CHANGED_BYTES)

    @property
    def has_state(self) -> bool:
        """Whether a new process would lack something that this one has: an MCP session, a review or a limit's count."""
        full_at = max(limiter.full_at for limiter in (self._requests, self._changes, self._changed_bytes))
        return self.mcp_clients > 0 or remembers_shown_scripts() or full_at > time.monotonic()

    def session(self, token: str, kind: TokenKind = TokenKind.BEARER) -> Session:
        """Authenticate a token, and count one request against its limit. This reads the store: call it on a thread."""
        session = replace(authenticate(self.store, self.home, token, kind), server_config=self._fallback_config)
        self._requests.spend(session.actor.token_id or "")
        return session

    def bearer_session(self, request: Request) -> Session:
        """Authenticate the token in a request's `Authorization` header, as `session` does."""
        if not (token := read_bearer_token(request)):
            raise Unauthenticated(
                "Send a token, as in `Authorization: Bearer TOKEN`. "
                + next_step("To make one", Command("token create"))
            )
        return self.session(token)

    def charge(self, key: str, size: int) -> None:
        """Count a change of `size` bytes against the rate limits of `key`, a person or a task, or raise `TooMany`.

        Call it before each change, since a change takes the scheduler's lock and some disk.
        """
        self._changes.spend(key)
        self._changed_bytes.spend(key, size)


def read_bearer_token(request: Request) -> str | None:
    """Read the bearer token from a request's `Authorization` header, if it has one."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() or None if scheme.lower() == "bearer" else None


def get_service(request: Request) -> Service:
    service: Service = request.scope["remit.service"]
    return service
