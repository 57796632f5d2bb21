"""Which tools the agent is offered, and what a call to one means."""

import json
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, ValidationError
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tools import ToolDefinition

from remit.engines.builtin.arguments import Arguments, Tool
from remit.engines.builtin.fetch import Fetch
from remit.engines.builtin.reading import ListFiles, ReadFile, Search
from remit.engines.builtin.shell import Shell
from remit.engines.builtin.workbench import ToolError, ToolRefused
from remit.engines.builtin.writing import EditFile, WriteFile
from remit.model.outcome import Refusal


class Finish(Arguments):
    """End the run. Call this once, when you have seen the results of all your other calls."""

    outcome: Literal["success", "nothing_to_report", "failure"]
    summary: str = Field(description="The result, for the task's owner; or why it could not be done.")


class MalformedCall(ToolError):
    """The call names no tool, or its arguments do not fit."""


_TOOLS: dict[str, type[Tool] | type[Finish]] = {
    "read_file": ReadFile,
    "write_file": WriteFile,
    "edit_file": EditFile,
    "list_files": ListFiles,
    "search": Search,
    "shell": Shell,
    "fetch": Fetch,
    "finish": Finish,
}


class Toolbox:
    def __init__(self, granted: Sequence[str]) -> None:
        self._names = [name for name in _TOOLS if name in granted or name == "finish"]
        self.definitions = [_define(name) for name in self._names]

    def parse(self, call: ToolCallPart) -> Tool | Finish:
        name = call.tool_name
        if name not in _TOOLS:
            raise MalformedCall(f"There is no such tool. The tools are {', '.join(self._names)}.")
        if name not in self._names:
            raise ToolRefused(Refusal("tool", name, name))
        try:
            return _TOOLS[name].model_validate(_arguments(call))
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, fault['loc'])) or name}: {fault['msg']}" for fault in error.errors()[:5])
            raise MalformedCall(f"The arguments do not fit. {'; '.join(faults)}.") from error


def _arguments(call: ToolCallPart) -> dict[str, Any]:
    try:
        given = json.loads(call.args or "{}") if isinstance(call.args, str) else call.args or {}
    except (ValueError, RecursionError) as error:
        raise MalformedCall(f"The arguments are not JSON: {error}.") from error
    if not isinstance(given, dict):
        raise MalformedCall("The arguments must be a JSON object.")
    # Many models send null for an argument that they mean to leave out.
    return {name: value for name, value in given.items() if value is not None}


def _define(name: str) -> ToolDefinition:
    schema = _TOOLS[name].model_json_schema()
    for described in (schema, *schema["properties"].values()):
        described.pop("title")
        described.pop("maximum", None)  # guards against nonsense, and not worth the tokens
    return ToolDefinition(name=name, description=schema.pop("description"), parameters_json_schema=schema, strict=False)
