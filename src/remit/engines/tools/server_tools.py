"""Offers the tools of MCP servers to an agent, but only if they are as they were when approved."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from mcp_types import CallToolResult, ContentBlock, EmbeddedResource, ResourceLink, TextContent, TextResourceContents

from remit.engines.arguments import InvalidArguments
from remit.engines.mcp_client.connection import (
    CallFailed,
    LoginNeeded,
    McpConnection,
    ServerDown,
    ServerGone,
    connect_servers,
)
from remit.engines.port import AttemptContext
from remit.engines.quoting import cut_middle
from remit.engines.tools.offered import RESULT_BYTES, OfferedTool, ToolError
from remit.engines.waiting import end_if_stopped
from remit.model.loose_json import Json, map_strings
from remit.model.mcp_servers import ServerTool, get_server_name
from remit.model.outcome import AttemptEnded, Reason
from remit.model.request import Request
from remit.sandbox.processes.stop_signal import StopReason, StopSignal

_REASONS = {ServerGone: Reason.TOOL_UNAVAILABLE, ServerDown: Reason.UNAVAILABLE, LoginNeeded: Reason.SERVER_LOGIN}


class ServerTools:
    """The tools that an attempt's MCP servers have `listed`, by name, and the `granted` ones ready to offer.

    Raises ServerGone if a granted tool is missing, or has changed since approval.
    """

    def __init__(self, connections: Mapping[str, McpConnection], request: Request, stop_signal: StopSignal) -> None:
        self._connections, self._mask = connections, request.mask
        try:
            self.listed = {
                name: tool
                for connection in connections.values()
                for name, tool in connection.tools(stop_signal).items()
            }
        except ServerDown as down:
            if stop_signal.reason() is StopReason.TIMEOUT:  # before the task had begun, so it is not what was too slow
                raise AttemptEnded(Reason.UNAVAILABLE, str(down)) from down
            raise
        self._stop_signal = stop_signal
        self.granted = list(map(self._offer, request.authority.server_tools))

    def end_if_gone(self) -> None:
        with _end_attempt_if_gone(self._stop_signal):
            for connection in self._connections.values():
                connection.raise_if_gone()

    def _offer(self, approved: ServerTool) -> OfferedTool:
        name, server = approved.name, get_server_name(approved.name)
        if not (tool := self.listed.get(name)):
            raise ServerGone(f"The MCP server {server} no longer has the tool {name}.")
        if self._connections[server].pin(name, tool).digest != approved.digest:
            raise ServerGone(f"The description or arguments of the tool {name} have changed since approval.")
        description = f"{name}: {self._mask(approved.description)}"  # a prompt would call it by this name
        schema = {"properties": {}, **map_strings(tool.input_schema, self._mask)}
        return OfferedTool(name, description, schema, partial(self._call, name))

    def _call(self, name: str, arguments: Json, stop_signal: StopSignal | None) -> str:
        _check_sendable(arguments)
        if stop_signal:
            end_if_stopped(stop_signal)
        connection = self._connections[get_server_name(name)]
        with _end_attempt_if_gone(stop_signal):
            try:
                result = connection.call(name.partition(".")[2], arguments, stop_signal)
                text, has_failed = _result_text(result), result.is_error
            except CallFailed as failure:
                text, has_failed = str(failure), True
        text = cut_middle(self._mask(connection.mask(text)), RESULT_BYTES)
        if has_failed:
            raise ToolError(text or "[The tool failed, and did not say why.]")
        return text or "[The tool succeeded, and returned nothing.]"


@contextmanager
def open_server_tools(request: Request, context: AttemptContext) -> Iterator[ServerTools]:
    """Start or connect to the attempt's MCP servers, for as long as the block lasts. Raises AttemptEnded."""
    configured = {server.name: server.digest for server in request.servers}
    with _end_attempt_if_gone(context.stop_signal):
        # First, so that a command which nobody approved is never started, and no token goes to a new address.
        for tool in request.authority.server_tools:
            if configured.get(server := get_server_name(tool.name)) != tool.server_digest:
                raise ServerGone(f"The MCP server {server} has changed in config.toml since approval.")
        logins = context.open_logins() if any(server.takes_login for server in request.servers) else None
        with connect_servers(
            request.servers, request.authority, {"REMIT_RUN_ID": request.run_id}, logins
        ) as connections:
            yield ServerTools(connections, request, context.stop_signal)


@contextmanager
def _end_attempt_if_gone(stop_signal: StopSignal | None) -> Iterator[None]:
    try:
        yield
    except ServerGone as gone:
        if stop_signal:
            end_if_stopped(stop_signal)
        raise AttemptEnded(_REASONS[type(gone)], gone.message) from gone


def _check_sendable(arguments: Json) -> None:
    try:
        json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError) as error:
        raise InvalidArguments("The arguments hold a lone surrogate, or a number that is not finite.") from error


def _result_text(result: CallToolResult) -> str:
    if not result.content and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(map(_block_text, result.content))


def _block_text(block: ContentBlock) -> str:
    match block:
        case TextContent(text=text) | EmbeddedResource(resource=TextResourceContents(text=text)):
            return text
        case ResourceLink():
            return f"[A link to {block.name}: {block.uri}]"
    return f"[Content that is not text is left out: {block.type}.]"
