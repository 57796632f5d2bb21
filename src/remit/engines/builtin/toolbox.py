"""The tools that the built-in agent is offered, and the parsing of its calls to them."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tools import ToolDefinition

from remit.engines.arguments import InvalidArguments
from remit.engines.builtin.fetch import Fetch
from remit.engines.builtin.read_tools import ListFiles, ReadFile, SearchFiles
from remit.engines.builtin.shell import Shell
from remit.engines.builtin.tool import BuiltinTool
from remit.engines.builtin.tool_context import ToolContext, ToolError
from remit.engines.builtin.write_tools import EditFile, WriteFile
from remit.engines.reporting import AskArguments, Finish, ToolRefused
from remit.model.access.permissions import parse_tool
from remit.model.errors import BadInput
from remit.model.outcome import Refusal

if TYPE_CHECKING:
    from remit.engines.builtin.server_tools import ServerCall, ServerTools


class MalformedCall(ToolError):
    """The call names no tool, or its arguments do not fit."""


class Ask(AskArguments, BuiltinTool):
    __doc__ = AskArguments.__doc__

    def run(self, context: ToolContext) -> str:
        return context.ask(self.question)


_TOOLS: dict[str, type[BuiltinTool] | type[Finish]] = {
    "read_file": ReadFile,
    "write_file": WriteFile,
    "edit_file": EditFile,
    "list_files": ListFiles,
    "search": SearchFiles,
    "shell": Shell,
    "fetch": Fetch,
    "ask": Ask,
    "finish": Finish,
}


class Toolbox:
    """One attempt's granted tools, built-in and of MCP servers, with their `definitions` for the model."""

    def __init__(self, granted: Sequence[str], servers: "ServerTools | None") -> None:
        self._granted = {*granted, "finish"}
        self._servers = servers
        self._server_names = servers.names if servers else {}
        self.definitions = [_define_tool(name) for name in _TOOLS if name in self._granted]
        self.definitions += servers.definitions if servers else []

    def name_of(self, call: ToolCallPart) -> str:
        """Return the name of a call's tool as a grant spells it."""
        return self._server_names.get(call.tool_name, call.tool_name)

    def end_if_a_server_is_gone(self) -> None:
        if self._servers:
            self._servers.end_if_gone()

    def parse(self, call: ToolCallPart) -> "BuiltinTool | ServerCall | Finish":
        """Validate a model's call. Raises MalformedCall, or ToolRefused for a tool that is not granted."""
        name = self.name_of(call)
        if name not in _TOOLS and name not in self._server_names:
            offered = ", ".join(definition.name for definition in self.definitions)
            raise MalformedCall(f"There is no such tool. The tools are {offered}.")
        if name not in self._granted:
            raise ToolRefused(Refusal("tool", name, _grantable_name(name)))
        if self._servers and name not in _TOOLS:
            return self._servers.call(name, _check_sendable(_decode_arguments(call)))
        try:
            return _TOOLS[name].parse(name, _decode_arguments(call))
        except InvalidArguments as error:
            raise MalformedCall(str(error)) from error


def _decode_arguments(call: ToolCallPart) -> dict[str, Any]:
    try:
        given = json.loads(call.args or "{}") if isinstance(call.args, str) else call.args or {}
    except (ValueError, RecursionError) as error:
        raise MalformedCall(f"The arguments are not JSON: {error}.") from error
    if not isinstance(given, dict):
        raise MalformedCall("The arguments must be a JSON object.")
    return given


def _check_sendable(arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError) as error:
        raise MalformedCall("The arguments hold a lone surrogate, or a number that is not finite.") from error
    return arguments


def _grantable_name(name: str) -> str | None:
    try:
        return parse_tool(name)
    except BadInput:
        return None


def _define_tool(name: str) -> ToolDefinition:
    description, schema = _TOOLS[name].describe()
    return ToolDefinition(name=name, description=description, parameters_json_schema=schema, strict=False)
