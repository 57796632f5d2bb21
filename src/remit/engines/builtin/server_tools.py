"""Offers the tools of MCP servers to the built-in agent, but only if they are as they were when approved."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from mcp_types import CallToolResult, ContentBlock, EmbeddedResource, ResourceLink, TextContent, TextResourceContents
from pydantic_ai.tools import ToolDefinition

from remit.engines.builtin.output import ProgramOutput, decode_text
from remit.engines.builtin.tool_context import RESULT_BYTES, ToolContext, ToolError
from remit.engines.mcp_client.connection import CallFailed, McpConnection, ServerDown, ServerGone, connect_servers
from remit.engines.waiting import end_if_stopped
from remit.model.loose_json import map_strings
from remit.model.mcp_servers import ServerTool, digest_json, get_server_name
from remit.model.outcome import AttemptEnded, Reason
from remit.model.request import Request
from remit.model.secrets.masking import Mask
from remit.sandbox.processes.stop_signal import StopReason, StopSignal


@dataclass(frozen=True)
class ServerCall:
    """A model's call of an MCP server's tool, ready to run."""

    connection: McpConnection
    tool: str
    arguments: dict[str, Any]

    def run(self, context: ToolContext) -> str:
        end_if_stopped(context.stop_signal)
        with _end_attempt_if_gone(context.stop_signal):
            try:
                result = self.connection.call(self.tool, self.arguments, context.stop_signal)
            except CallFailed as failure:
                raise ToolError(_mask_and_bound(str(failure), context.request.mask)) from failure
        text = _mask_and_bound(_result_text(result), context.request.mask)
        if result.is_error:
            raise ToolError(text or "[The tool failed, and did not say why.]")
        return text or "[The tool succeeded, and returned nothing.]"


class ServerTools:
    """The tools that an attempt's MCP servers list, and the definitions of the granted ones for the model.

    Raises ServerGone if a granted tool is missing, or has changed since approval.
    """

    def __init__(self, connections: Mapping[str, McpConnection], request: Request, stop_signal: StopSignal) -> None:
        self._connections, self._stop_signal = connections, stop_signal
        try:
            listed = {
                name: tool
                for connection in connections.values()
                for name, tool in connection.tools(stop_signal).items()
            }
        except ServerDown as down:
            if stop_signal.reason() is StopReason.TIMEOUT:  # before the task had begun, so it is not what was too slow
                raise AttemptEnded(Reason.UNAVAILABLE, str(down)) from down
            raise
        self.names = {alias: name for name in listed for alias in (name, _safe_name(name))}
        """Maps each name by which a model may call a tool, granted or not, to `server.tool`."""
        self.definitions = []
        for approved in request.authority.server_tools:
            name = approved.name
            if name not in listed:
                raise ServerGone(f"The MCP server {get_server_name(name)} no longer has the tool {name}.")
            if connections[get_server_name(name)].pin(name, listed[name]).digest != approved.digest:
                raise ServerGone(f"The description or arguments of the tool {name} have changed since approval.")
            self.definitions.append(_define_tool(approved, listed[name].input_schema, request.mask))

    def call(self, name: str, arguments: dict[str, Any]) -> ServerCall:
        return ServerCall(self._connections[get_server_name(name)], name.partition(".")[2], arguments)

    def end_if_gone(self) -> None:
        with _end_attempt_if_gone(self._stop_signal):
            for connection in self._connections.values():
                connection.raise_if_gone()


@contextmanager
def open_server_tools(request: Request, stop_signal: StopSignal) -> Iterator[ServerTools]:
    """Start or connect to the attempt's MCP servers, for as long as the block lasts. Raises AttemptEnded."""
    configured = {server.name: server.digest for server in request.servers}
    with _end_attempt_if_gone(stop_signal):
        # First, so that a command which nobody approved is never started, and no token goes to a new address.
        for tool in request.authority.server_tools:
            if configured.get(server := get_server_name(tool.name)) != tool.server_digest:
                raise ServerGone(f"The MCP server {server} has changed in config.toml since approval.")
        with connect_servers(request.servers, request.authority, {"REMIT_RUN_ID": request.run_id}) as connections:
            yield ServerTools(connections, request, stop_signal)


@contextmanager
def _end_attempt_if_gone(stop_signal: StopSignal) -> Iterator[None]:
    try:
        yield
    except ServerGone as gone:
        end_if_stopped(stop_signal)
        reason = Reason.UNAVAILABLE if isinstance(gone, ServerDown) else Reason.TOOL_UNAVAILABLE
        raise AttemptEnded(reason, str(gone)) from gone


def _safe_name(name: str) -> str:
    """Return a tool name that every provider takes. If it cannot be read back as `server.tool`, it gets a digest."""
    plain = name.replace(".", "__", 1)
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", plain) and plain.replace("__", ".", 1) == name:
        return plain
    return f"mcp_{re.sub(r'[^A-Za-z0-9]+', '_', name)[:50]}-{digest_json(name)[:8]}"


def _define_tool(tool: ServerTool, schema: dict[str, Any], mask: Mask) -> ToolDefinition:
    return ToolDefinition(
        name=_safe_name(tool.name),
        description=f"{tool.name}: {mask(tool.description)}",  # a prompt would call it by this name
        parameters_json_schema={"properties": {}, **map_strings(schema, mask)},
        strict=False,
    )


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


def _mask_and_bound(text: str, mask: Mask) -> str:
    output = ProgramOutput(RESULT_BYTES, mask)
    output.add(mask(text).encode())
    return decode_text(output.data)
