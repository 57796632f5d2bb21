"""MCP servers, and the tools of theirs that a grant names."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ToolServer:
    name: str
    secret_names: tuple[str, ...] = ()
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Their values, which the server gets and the run does not."""


@dataclass(frozen=True)
class ServerTool:
    """As it was at approval."""

    name: str
    description: str
    digest: str
