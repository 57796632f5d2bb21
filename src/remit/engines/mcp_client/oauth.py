"""Signs requests to an MCP server with an owner's stored login, by the SDK's OAuth client, which also renews it."""

import anyio.to_thread
import httpx2
from mcp.client.oauth import AuthorizationRequiredError, OAuthApp, OAuthError, StoredTokens, StoreKey, UserAuth

from remit.engines.quoting import quote_in_sentence
from remit.model.mcp_servers import McpServer
from remit.model.secrets.logins import LoginStore
from remit.model.secrets.masking import Mask

CLIENT_NAME = "Remit"
USER_ID = "owner"
"""The SDK's name for whose tokens they are. A `LoginStore` has only one owner's."""


class ServerLogin:
    """One login, in the form of the SDK's `OAuthStore`. The SDK keeps a lock in it while it renews the tokens.

    So of several runs that find the access token expired, one spends the refresh token and the others wait for it.
    """

    def __init__(self, server: McpServer, logins: LoginStore) -> None:
        self._server, self._logins = server, logins
        self._last_seen: str | None = None
        self._tokens: dict[str, str] = {}
        self.mask = Mask({})
        """Hides every token that the login has had so far."""

    def make_auth(self) -> UserAuth:
        assert self._server.url
        app = OAuthApp(CLIENT_NAME, store=self, http_client_factory=make_http_client)
        return app.auth(self._server.url, user_id=USER_ID)

    async def get(self, key: StoreKey, /) -> str | None:
        try:
            self._remember(await anyio.to_thread.run_sync(self._logins.get, self._server.name))
        except OSError:  # a token that is still good need not wait for the store
            if self._last_seen is None:
                raise
        return self._last_seen

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        if expected is None or value is None:
            raise AuthorizationRequiredError(reason="no_tokens")  # only a person makes or removes a login
        if is_set := await anyio.to_thread.run_sync(self._logins.swap, self._server.name, expected, value):
            self._remember(value)
        return is_set

    def _remember(self, login: str | None) -> None:
        if login and login != self._last_seen and (tokens := StoredTokens.model_validate_json(login).tokens):
            self._tokens |= {token: token for token in (tokens.access_token, tokens.refresh_token) if token}
            self.mask = Mask(self._tokens)
        self._last_seen = login


def make_http_client() -> httpx2.AsyncClient:
    return httpx2.AsyncClient(verify=httpx2.create_ssl_context(), trust_env=False)


def is_usable(server: McpServer, login: str) -> bool:
    """Whether a login is for the server's present address and, as far as is known without asking, has not lapsed."""
    stored = StoredTokens.model_validate_json(login)
    return stored.context.server_url == server.url and stored.status.state == "authorized"


def explain_lapse(server: str, error: OAuthError) -> str:
    """Say why a login no longer serves, for an error that is not a passing one."""
    if error.reason == "store_key_collision":
        return f"Your login to the MCP server {server} is for another address than config.toml now gives it."
    if isinstance(error, AuthorizationRequiredError) and error.challenge and error.challenge.insufficient_scope:
        opening = f"Your login to the MCP server {server} lacks a scope. Add to its `scopes` in config.toml"
        return quote_in_sentence(opening, " ".join(error.challenge.scopes))
    return quote_in_sentence(f"Your login to the MCP server {server} has lapsed", str(error))
