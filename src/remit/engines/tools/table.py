"""Gathers the tools that an attempt gets from Remit: those in `REMIT_TOOLS`, and the granted ones of MCP servers."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

from remit.engines.port import AttemptContext
from remit.engines.reporting import ToolRefused
from remit.engines.tools.github.acting import ACTION_TOOLS, GitHubWithdraw
from remit.engines.tools.github.reading import READING_TOOLS
from remit.engines.tools.offered import OfferedTool, RemitTool
from remit.engines.tools.read_skill import ReadSkill
from remit.model.access.permissions import parse_tool
from remit.model.errors import BadInput
from remit.model.mcp_servers import digest_json
from remit.model.outcome import Refusal
from remit.model.request import Request

REMIT_TOOLS: tuple[type[RemitTool], ...] = (ReadSkill, *READING_TOOLS, *ACTION_TOOLS, GitHubWithdraw)

_NAME_CHARS = 52
"""Providers take 64, and a coding agent puts up to 12 before the name."""


class SharedTools:
    """The tools that either engine offers beside its own, and the names by which a model may call them."""

    def __init__(
        self,
        tools: Sequence[OfferedTool],
        withheld: Collection[str] = (),
        end_if_a_server_is_gone: Callable[[], None] = lambda: None,
    ) -> None:
        """`withheld` names the tools that the MCP servers have, and the grant does not."""
        self.offered = {_name_for_model(tool.name): tool for tool in tools}
        """The tools, by the names that the model is given."""
        self.end_if_a_server_is_gone = end_if_a_server_is_gone
        every_name = (*withheld, *(tool.name for tool in tools))
        self._names = {alias: name for name in every_name for alias in (name, _name_for_model(name))}

    def name_of(self, called: str) -> str:
        """Return the name of a called tool as a grant spells it."""
        return self._names.get(called, called)

    def find(self, called: str) -> OfferedTool | None:
        """Return the tool that a model called, if it is one of these. Raises ToolRefused if it is not granted."""
        if (name := self._names.get(called)) is None:
            return None
        if tool := self.offered.get(_name_for_model(name)):
            return tool
        raise refuse_tool(name)


@contextmanager
def open_shared_tools(request: Request, context: AttemptContext, *engines_own: OfferedTool) -> Iterator[SharedTools]:
    """Give an attempt its tools, with its MCP servers connected until the block ends. Raises AttemptEnded."""
    tools = [*engines_own, *(tool.offer(request, context) for tool in REMIT_TOOLS if tool.is_offered(request))]
    if not request.authority.permissions.server_tools:
        yield SharedTools(tools)
        return
    from remit.engines.tools.server_tools import open_server_tools  # `mcp` takes a second to import

    with open_server_tools(request, context) as servers:
        yield SharedTools([*tools, *servers.granted], servers.listed, servers.end_if_gone)


def refuse_tool(name: str) -> ToolRefused:
    """Build the error for a call of a tool that exists, and is not granted."""
    try:
        return ToolRefused(Refusal("tool", name, parse_tool(name)))
    except BadInput:
        return ToolRefused(Refusal("tool", name))


def _name_for_model(name: str) -> str:
    """Return a tool name that every provider takes. If it cannot be read back as `server.tool`, it gets a digest."""
    plain = name.replace(".", "__", 1)
    if (
        re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", plain[:_NAME_CHARS])
        and plain[:_NAME_CHARS].replace("__", ".", 1) == name
    ):
        return plain
    return f"mcp_{re.sub(r'[^A-Za-z0-9]+', '_', name)[: _NAME_CHARS - 13]}-{digest_json(name)[:8]}"
