"""Connects to MCP servers, lists their tools and calls them."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import anyio
from mcp import Client
from mcp.client.oauth import OAuthError, OAuthUnavailableError
from mcp.shared.exceptions import ConnectionClosedError
from mcp_types import CallToolResult, Implementation, Tool

from remit.engines.mcp_client.oauth import ServerLogin, explain_lapse
from remit.engines.mcp_client.transports import HttpTransport, StdioTransport
from remit.engines.quoting import QUOTED_CHARS, quote_in_sentence, to_one_line
from remit.engines.waiting import wait_for_any
from remit.http_client import run_in_background
from remit.model.mcp_servers import McpServer, ServerTool, digest_json
from remit.model.request import Authority
from remit.model.secrets.logins import LoginStore, ask_to_log_in
from remit.model.secrets.masking import Mask
from remit.sandbox.processes.stop_signal import StopSignal

START_SECONDS = 60
DESCRIPTION_CHARS = 10_000

_CLOSING_SECONDS = 1.0
_RENEWING_SECONDS = 10.0
"""A connection that is renewing its login closes only when the new tokens are stored, as the old may be spent."""
_MOST_PAGES = 100


class ServerGone(Exception):
    """An MCP server cannot be used. The `message` says why, and holds no secret."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class LoginNeeded(ServerGone):
    """An MCP server cannot be used until its owner logs in to it, for the first time or again."""

    def __init__(self, server: str, why: str) -> None:
        super().__init__(f"{why} " + ask_to_log_in(server))


class ServerDown(ServerGone):
    """An MCP server cannot be used for the moment, as far as can be told."""


class CallFailed(Exception):
    """The server is there, and did not carry the call out."""


class McpConnection:
    """A connection to one MCP server, kept by a thread of its own so that the server is heard between calls too.

    A method that waits also gives up when the attempt must stop, so look at the stop signal before blaming the server.
    """

    def __init__(
        self, server: McpServer, authority: Authority, variables: Mapping[str, str], logins: LoginStore | None
    ) -> None:
        self.server = server
        self._secrets_mask = Mask(server.secrets)
        self._login = login = _find_login(server, logins) if logins and server.takes_login else None
        try:
            self._transport = (
                HttpTransport(server, login.make_auth() if login else None)
                if server.url
                else StdioTransport(server, authority, variables)
            )
        except OSError as error:
            raise ServerGone(f"The MCP server {server.name} cannot be started: {error.strerror}.") from error
        self._listed: Future[dict[str, Tool]] = Future()
        self._closing = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._session = run_in_background(self._run)

    def mask(self, text: str) -> str:
        """Hide the server's secrets in a text, and the tokens of the login to it."""
        return self._secrets_mask(self._login.mask(text) if self._login else text)

    def tools(self, stop_signal: StopSignal | None = None) -> dict[str, Tool]:
        """Wait for the server's list of tools, and return them by their names as `server.tool`. Raises ServerGone."""
        wait_for_any([self._listed, self._session], stop_signal, START_SECONDS)
        if not self._listed.done():
            raise self._gone_error(f"it had not answered after {START_SECONDS} s")
        return self._listed.result()

    def pin(self, name: str, tool: Tool) -> ServerTool:
        """Describe a tool for a grant, with digests that show any later change to it or to its server."""
        description = self.mask((tool.description or "").strip())[:DESCRIPTION_CHARS]
        digest = digest_json(tool.description, tool.input_schema)
        return ServerTool(name, description, digest, self.server.digest, self.mask(self.server.origin))

    def call(self, tool: str, arguments: dict[str, Any], stop_signal: StopSignal | None) -> CallToolResult:
        """Call a tool, and wait for its result. Raises ServerGone or CallFailed."""
        self.raise_if_gone()
        answer = asyncio.run_coroutine_threadsafe(self._client.call_tool(tool, arguments), self._loop)
        wait_for_any([answer, self._session], stop_signal)
        if answer.cancel():
            raise self._gone_error("it did not answer")
        if (error := answer.exception()) is None:
            return answer.result()
        if isinstance(error, OAuthError):
            raise self._login_error(error)
        if isinstance(error, ConnectionClosedError):
            raise self._gone_error("it closed the connection")
        self.raise_if_gone()
        raise CallFailed(str(error) or type(error).__name__)

    def raise_if_gone(self) -> None:
        if self._transport.fault or self._session.done():
            raise self._gone_error("it closed the connection")

    def dismiss(self) -> None:
        """Begin to close the connection and to end the server's program. Call `wait` afterwards."""
        self._loop.call_soon_threadsafe(self._closing.set)
        self._transport.dismiss()

    def wait(self) -> None:
        """Wait for a dismissed connection to end."""
        wait_for_any([self._session], None, _RENEWING_SECONDS if self._login else _CLOSING_SECONDS)
        self._transport.wait()
        self._session.add_done_callback(lambda _: self._loop.close())

    def _run(self) -> None:
        self._loop.run_until_complete(self._run_until_closing())

    async def _run_until_closing(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._run_session)
            await self._closing.wait()
            tasks.cancel_scope.cancel()

    async def _run_session(self) -> None:
        remit = Implementation(name="remit", version="1")
        async with Client(self._transport.open(), client_info=remit, cache=None, validate_tool_results=False) as client:
            self._client, cursor = client, None
            listed: dict[str, Tool] = {}
            for _ in range(_MOST_PAGES):
                page = await client.list_tools(cursor=cursor)
                listed |= {f"{self.server.name}.{tool.name}": tool for tool in page.tools}
                if not (cursor := page.next_cursor):
                    break
            self._listed.set_result(listed)
            await anyio.sleep_forever()

    def _gone_error(self, default_reason: str) -> ServerGone:
        error = self._session.exception() if self._session.done() else None
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, OAuthError):
            return self._login_error(error)
        if self._transport.asks_for_login:
            name = self.server.name
            return LoginNeeded(name, f"The MCP server {name} needs a login, or a `bearer_secret` in config.toml.")
        why = self._transport.fault or (error and (str(error) or type(error).__name__)) or default_reason
        detail = quote_in_sentence(f"The MCP server {self.server.name} cannot be used", self.mask(why))
        stderr = to_one_line(self.mask(self._transport.stderr_tail))[-QUOTED_CHARS:]
        kind = ServerDown if self._transport.is_outage(error, answered_before=self._listed.done()) else ServerGone
        return kind(f"{detail} It last said: {stderr}." if stderr else detail)

    def _login_error(self, error: OAuthError) -> ServerGone:
        name = self.server.name
        if isinstance(error, OAuthUnavailableError):
            opening = f"Your login to the MCP server {name} could not be renewed just now"
            return ServerDown(quote_in_sentence(opening, self.mask(str(error))))
        return LoginNeeded(name, self.mask(explain_lapse(name, error)))


def _find_login(server: McpServer, logins: LoginStore) -> ServerLogin | None:
    try:
        return ServerLogin(server, logins) if logins.get(server.name) else None
    except OSError as error:
        raise ServerDown(f"Your login to the MCP server {server.name} could not be read. {error}") from error


@contextmanager
def connect_servers(
    servers: Sequence[McpServer], authority: Authority, variables: Mapping[str, str], logins: LoginStore | None = None
) -> Iterator[dict[str, McpConnection]]:
    """Connect to several servers, which start together and end together. Each program also gets `variables`."""
    connections: dict[str, McpConnection] = {}
    try:
        for server in servers:
            connections[server.name] = McpConnection(server, authority, variables, logins)
        yield connections
    finally:
        for connection in connections.values():
            connection.dismiss()
        for connection in connections.values():
            connection.wait()
