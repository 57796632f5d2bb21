"""A connection to one server, held by a thread of its own, so that the server is heard between calls too."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import anyio
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError
from mcp_types import CallToolResult, Implementation, Tool

from remit.engines.mcp_client.transports import HttpLink, StdioLink
from remit.engines.quoting import QUOTED_CHARS, one_line, sentence
from remit.engines.waiting import wait_for_any
from remit.http_client import in_background
from remit.model.mcp_servers import McpServer, ServerTool, digest_of
from remit.model.request import Authority
from remit.model.secrets.masking import Mask
from remit.sandbox.processes.stop_signal import StopSignal

START_SECONDS = 60
DESCRIPTION_CHARS = 10_000

_PARTING_SECONDS = 1.0
_PAGES = 100


class ServerGone(Exception):
    """Its message is a sentence that holds no secret."""


class ServerDown(ServerGone):
    """For the moment, as far as can be told."""


class CallFailed(Exception):
    """The server is there, and did not carry the call out."""


class Connection:
    """Whatever waits here also gives up when the watch says stop, so look at the watch before blaming the server."""

    def __init__(self, server: McpServer, authority: Authority, marks: Mapping[str, str]) -> None:
        self.server = server
        self._mask = Mask(server.secrets)
        try:
            self._link = HttpLink(server) if server.url else StdioLink(server, authority, marks)
        except OSError as error:
            raise ServerGone(f"The MCP server {server.name} cannot be started: {error.strerror}.") from error
        self._listed: Future[dict[str, Tool]] = Future()
        self._closing = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._held = in_background(self._run)

    def tools(self, watch: StopSignal | None = None) -> dict[str, Tool]:
        """By their names as `server.tool`."""
        wait_for_any([self._listed, self._held], watch, START_SECONDS)
        if not self._listed.done():
            raise self._gone(f"it had not answered after {START_SECONDS} s")
        return self._listed.result()

    def pin(self, name: str, tool: Tool) -> ServerTool:
        description = self._mask((tool.description or "").strip())[:DESCRIPTION_CHARS]
        digest = digest_of(tool.description, tool.input_schema)
        return ServerTool(name, description, digest, self.server.digest, self._mask(self.server.origin))

    def call(self, tool: str, arguments: dict[str, Any], watch: StopSignal) -> CallToolResult:
        self.check()
        answer = asyncio.run_coroutine_threadsafe(self._client.call_tool(tool, arguments), self._loop)
        wait_for_any([answer, self._held], watch)
        if answer.cancel():
            raise self._gone("it did not answer")
        if (error := answer.exception()) is None:
            return answer.result()
        if isinstance(error, ConnectionClosedError):
            raise self._gone("it closed the connection")
        self.check()
        raise CallFailed(str(error) or type(error).__name__)

    def check(self) -> None:
        if self._link.fault or self._held.done():
            raise self._gone("it closed the connection")

    def dismiss(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._link.dismiss()

    def wait(self) -> None:
        wait_for_any([self._held], None, _PARTING_SECONDS)
        self._link.wait()
        self._held.add_done_callback(lambda _: self._loop.close())

    def _run(self) -> None:
        self._loop.run_until_complete(self._hold_until_closing())

    async def _hold_until_closing(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._hold)
            await self._closing.wait()
            tasks.cancel_scope.cancel()

    async def _hold(self) -> None:
        remit = Implementation(name="remit", version="1")
        async with Client(self._link.open(), client_info=remit, cache=None, validate_tool_results=False) as client:
            self._client, cursor = client, None
            listed: dict[str, Tool] = {}
            for _ in range(_PAGES):
                page = await client.list_tools(cursor=cursor)
                listed |= {f"{self.server.name}.{tool.name}": tool for tool in page.tools}
                if not (cursor := page.next_cursor):
                    break
            self._listed.set_result(listed)
            await anyio.sleep_forever()

    def _gone(self, otherwise: str) -> ServerGone:
        error = self._held.exception() if self._held.done() else None
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        why = self._link.fault or (error and (str(error) or type(error).__name__)) or otherwise
        detail = sentence(f"The MCP server {self.server.name} cannot be used", self._mask(why))
        said = one_line(self._mask(self._link.last_words))[-QUOTED_CHARS:]
        kind = ServerDown if self._link.is_outage(error, answered_before=self._listed.done()) else ServerGone
        return kind(f"{detail} It last said: {said}." if said else detail)


@contextmanager
def connected(
    servers: Sequence[McpServer], authority: Authority, marks: Mapping[str, str]
) -> Iterator[dict[str, Connection]]:
    """They start together and end together. `marks` are further variables for each program."""
    connections: dict[str, Connection] = {}
    try:
        for server in servers:
            connections[server.name] = Connection(server, authority, marks)
        yield connections
    finally:
        for connection in connections.values():
            connection.dismiss()
        for connection in connections.values():
            connection.wait()
