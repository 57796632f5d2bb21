"""Gets a login to an MCP server by the authorization code flow, with a person at a browser, and revokes one."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import anyio
import httpx2
from mcp.client.oauth import (
    AuthContext,
    Discovery,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthSteps,
    PendingAuthorization,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StepContext,
    StoredTokens,
    StoreKey,
    authorize_in_browser,
)

from remit.engines.mcp_client.oauth import CLIENT_NAME, USER_ID, make_http_client
from remit.engines.quoting import quote_in_sentence
from remit.model.errors import Refused
from remit.model.mcp_servers import LoginLink, LoginOptions, McpServer

LOGIN_SECONDS = 600


def log_in(server: McpServer, options: LoginOptions, show: Callable[[LoginLink], None]) -> str:
    """Have a person authorize Remit at the link that `show` is given, and return the login. Raises Refused."""
    try:
        return anyio.run(_log_in, server, options, show)
    except PreRegistrationRequiredError as error:
        raise Refused(
            f"The MCP server {server.name} takes only applications that are registered with {error.issuer}. Register "
            f"one there, and put its `client_id`, `client_secret` and `redirect_uri` under [servers.{server.name}] in "
            "config.toml.",
            code="server-login",
        ) from error
    except OAuthError as error:
        why = _REASONS.get(error.reason) or " ".join(filter(None, (str(error), error.description)))
        opening = f"You are not logged in to the MCP server {server.name}"
        raise Refused(quote_in_sentence(opening, why), code="server-login") from error


_REASONS = {
    "insecure_server_url": "a login is sent only over https, or to this machine",
    "expired": f"nobody authorized Remit within {LOGIN_SECONDS // 60} minutes",
}


async def _log_in(server: McpServer, options: LoginOptions, show: Callable[[LoginLink], None]) -> str:
    assert server.url
    store, steps = InMemoryOAuthStore(), _LoginSteps(options)
    settings = ServerSettings(
        scopes=options.scopes, redirect_uri=options.redirect_uri, allow_fixed_redirect_uri=bool(options.redirect_uri)
    )

    async def open_url(_: str) -> None:
        """Show the provider's own address, which works from any machine, and not the SDK's local one."""
        assert steps.pending
        show(LoginLink(steps.pending.url, partial(_pass_on_redirect, steps.pending.redirect_uri)))

    app = OAuthApp(
        CLIENT_NAME,
        store=store,
        authorization_handler=partial(authorize_in_browser, open_url=open_url, timeout=LOGIN_SECONDS),
        server_settings={server.url: settings},
        steps=steps,
        http_client_factory=make_http_client,
    )
    await app.auth(server.url, user_id=USER_ID).authorize()
    login = await store.get(StoreKey(kind="tokens", context=AuthContext(server_url=server.url, user_id=USER_ID)))
    assert login
    return login


@dataclass
class _LoginSteps(OAuthSteps):
    """Uses the application that the config names, if it does, and notes where the person is to be sent."""

    options: LoginOptions
    pending: PendingAuthorization | None = None

    async def get_client(self, ctx: StepContext, discovery: Discovery, scopes: Sequence[str], /) -> RegisteredClient:
        if not self.options.client_id:
            return await super().get_client(ctx, discovery, scopes)
        # Given here, and not in the settings, its secret is kept with the tokens, so a run needs nothing more.
        issuer = discovery.authorization_server.issuer
        return RegisteredClient(
            issuer=issuer, client_id=self.options.client_id, client_secret=self.options.client_secret
        )

    async def start_authorization(
        self, ctx: StepContext, found: Discovery, client: RegisteredClient, scopes: Sequence[str], /, **more: str | None
    ) -> PendingAuthorization:
        self.pending = await super().start_authorization(ctx, found, client, scopes, **more)
        return self.pending


def _pass_on_redirect(redirect_uri: str, address: str) -> bool:
    """Call the address that a browser on another machine could not, and return whether it is this login's."""
    with suppress(httpx2.HTTPError, httpx2.InvalidURL):
        return address.startswith(f"{redirect_uri}?") and httpx2.get(address, trust_env=False).is_success
    return False


def revoke(login: str) -> bool:
    """Ask the provider to revoke a login's tokens, and return whether it did."""
    stored = StoredTokens.model_validate_json(login)
    context = StepContext(server_url=stored.context.server_url, http_client_factory=make_http_client)
    with suppress(OAuthError):
        return stored.tokens is not None and anyio.run(OAuthSteps().revoke, context, stored.tokens)
    return False
