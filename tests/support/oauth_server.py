"""An MCP server behind OAuth on loopback. The SDK's own server speaks the protocol, and consent is given at once."""

import secrets
import socket
import threading
import time
from contextlib import contextmanager

import httpx2
import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from starlette.responses import Response


class Provider:
    """An authorization server whose refresh tokens work once, as most do."""

    def __init__(self, url):
        self.url = url
        self.clients, self.codes, self.access_tokens, self.refresh_tokens = {}, {}, {}, {}
        self.issued = []
        """Every token so far."""
        self.renewals = 0
        self.consents = True
        self.is_down = False
        """Whether the token endpoint answers 503."""

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        if not self.consents:
            return construct_redirect_uri(str(params.redirect_uri), error="access_denied", state=params.state)
        given = params.model_dump(exclude={"state", "scopes"})
        code = secrets.token_hex(16)
        self.codes[code] = AuthorizationCode(
            code=code, scopes=params.scopes or [], expires_at=time.time() + 600, client_id=client.client_id, **given
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        return self._issue(client, code.scopes)

    async def load_refresh_token(self, client, token):
        return self.refresh_tokens.pop(token, None)

    async def exchange_refresh_token(self, client, token, scopes):
        self.renewals += 1
        return self._issue(client, scopes)

    async def load_access_token(self, token):
        return self.access_tokens.get(token)

    async def revoke_token(self, token):
        self.access_tokens.clear()
        self.refresh_tokens.clear()

    def _issue(self, client, scopes):
        access, refresh = (f"dummy-{secrets.token_hex(16)}" for _ in range(2))
        self.access_tokens[access] = AccessToken(
            token=access, client_id=client.client_id, scopes=scopes, resource=self.url
        )
        self.refresh_tokens[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=scopes)
        self.issued += [access, refresh]
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600, scope=" ".join(scopes) or None)


@contextmanager
def serve_with_oauth(*, registers=True):
    """Yields the provider, whose `url` is the MCP server's. That has the tool `whoami`, which gives away its token."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        provider = Provider(f"{origin}/mcp")
        settings = AuthSettings(
            issuer_url=origin,
            resource_server_url=provider.url,
            validate_token_resource=True,
            client_registration_options=ClientRegistrationOptions(enabled=registers),
            revocation_options=RevocationOptions(enabled=True),
        )
        server = MCPServer("tracker", log_level="CRITICAL", auth_server_provider=provider, auth=settings)

        @server.tool()
        def whoami() -> str:
            return f"the holder of {get_access_token().token}"

        inner = server.streamable_http_app()

        async def app(scope, receive, send):
            is_down = provider.is_down and scope.get("path") == "/token"
            await (Response(status_code=503) if is_down else inner)(scope, receive, send)

        http = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        (thread := threading.Thread(target=http.run, args=([listener],), daemon=True)).start()
        try:
            yield provider
        finally:
            http.should_exit = True
            thread.join()


def consent(url):
    """Go to an authorization's address as a browser would, and return the address that it is sent on to."""
    return httpx2.get(url, trust_env=False).headers["location"]
