"""The tools that the built-in agent is offered, and the parsing of its calls to them."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tools import ToolDefinition

from remit.engines.arguments import InvalidArguments
from remit.engines.builtin.fetch import Fetch, FetchWithHeaders
from remit.engines.builtin.read_tools import ListFiles, ReadFile, SearchFiles
from remit.engines.builtin.shell import Shell
from remit.engines.builtin.tool import BuiltinTool
from remit.engines.builtin.tool_context import ToolContext
from remit.engines.builtin.write_tools import EditFile, WriteFile
from remit.engines.reporting import AskArguments, Finish
from remit.engines.tools.offered import OfferedTool, ToolError
from remit.engines.tools.table import SharedTools, refuse_tool
from remit.model.access.permissions import Permissions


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
}


@dataclass(frozen=True)
class SharedCall:
    """A model's call of one of the shared tools, ready to run."""

    tool: OfferedTool
    arguments: dict[str, Any]

    def run(self, context: ToolContext) -> str:
        try:
            return self.tool.run(self.arguments, context.stop_signal)
        except InvalidArguments as error:
            raise MalformedCall(str(error)) from error


class Toolbox:
    """One attempt's tools, its granted built-in ones and the shared ones, with their `definitions` for the model."""

    def __init__(self, permissions: Permissions, shared: SharedTools, finish: type[Finish]) -> None:
        self._granted = {*(permissions.tools or ()), "finish"}
        self._shared = shared
        self._tools = tools = _TOOLS | {"finish": finish}
        if permissions.credentials:
            tools["fetch"] = FetchWithHeaders
        self.definitions = [_define_tool(name, *tools[name].describe()) for name in tools if name in self._granted]
        self.definitions += [_define_tool(name, tool.description, tool.schema) for name, tool in shared.offered.items()]

    @property
    def names_for_model(self) -> dict[str, str]:
        """The name by which the model calls each shared tool, by its name in the grant."""
        return {tool.name: name for name, tool in self._shared.offered.items()}

    def name_of(self, call: ToolCallPart) -> str:
        """Return the name of a call's tool as a grant spells it."""
        return self._shared.name_of(call.tool_name)

    def end_if_a_server_is_gone(self) -> None:
        self._shared.end_if_a_server_is_gone()

    def parse(self, call: ToolCallPart) -> BuiltinTool | SharedCall | Finish:
        """Validate a model's call. Raises MalformedCall, or ToolRefused for a tool that is not granted."""
        name = call.tool_name
        if shared := self._shared.find(name):
            return SharedCall(shared, _decode_arguments(call))
        if name not in self._tools:
            offered = ", ".join(definition.name for definition in self.definitions)
            raise MalformedCall(f"There is no such tool. The tools are {offered}.")
        if name not in self._granted:
            raise refuse_tool(name)
        try:
            return self._tools[name].parse(name, _decode_arguments(call))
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


def _define_tool(name: str, description: str, schema: dict[str, Any]) -> ToolDefinition:
    return ToolDefinition(name=name, description=description, parameters_json_schema=schema, strict=False)
