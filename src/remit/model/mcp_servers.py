"""MCP servers, and the tools of theirs that a grant names."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class McpServer:
    """It has either a command or a URL."""

    name: str
    command: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    url: str | None = None
    secret_names: tuple[str, ...] = ()
    """A command gets each as a variable. A URL has at most one, which is its bearer token."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Their values, which the server gets and the run does not."""

    @property
    def origin(self) -> str:
        """Without a URL's query, which can hold a key."""
        return self.url.partition("?")[0] if self.url else shlex.join(self.command)

    @property
    def digest(self) -> str:
        """Of its configuration. A secret's value is no part of it, so a token can be replaced."""
        return digest_of(self.command, dict(self.env), self.url, self.secret_names)


@dataclass(frozen=True)
class ServerTool:
    """As it was at approval."""

    name: str
    """`server.tool`."""
    description: str
    digest: str
    """Of its description and the schema of its arguments."""
    server_digest: str
    origin: str
    """The server's command or address, for review."""


def server_of(tool: str) -> str:
    return tool.partition(".")[0]


def digest_of(*values: object) -> str:
    import hashlib  # every runner imports this module, and few come here

    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
