"""MCP servers, and the tools of theirs that a grant names."""

import json
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field

from remit.model.fast_dataclass import frozen


@frozen
class McpServer:
    """An MCP server that a run may call, which has either a command that starts it or a URL."""

    name: str
    command: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    url: str | None = None
    secret_names: tuple[str, ...] = ()
    """The secrets that it needs. A command gets each as a variable. A URL has at most one, its bearer token."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The values of those secrets, which the server gets and the run does not."""

    @property
    def takes_login(self) -> bool:
        """Whether the server is reached with its owner's OAuth login, if they have one."""
        return bool(self.url) and not self.secret_names

    @property
    def origin(self) -> str:
        """The server's command or URL, for showing. The URL's query is left out, as it can hold a key."""
        return self.url.partition("?")[0] if self.url else shlex.join(self.command)

    @property
    def digest(self) -> str:
        """A hash of the server's configuration. Secrets' values are left out, so that a token can be replaced."""
        return digest_json(self.command, dict(self.env), self.url, self.secret_names)


@frozen
class LoginOptions:
    """How to log in to an MCP server. What is None is asked of the server, or chosen freely."""

    scopes: Sequence[str] | None = None
    client_id: str | None = None
    client_secret: str | None = field(default=None, repr=False)
    redirect_uri: str | None = None


@frozen
class LoginLink:
    """The address at which a person authorizes Remit to use an MCP server."""

    url: str
    pass_on_redirect: Callable[[str], bool]
    """Takes the address at which a browser on another machine ended, and returns whether it is this login's."""


@frozen
class ServerTool:
    """An MCP server's tool as it was at approval, which a grant pins so that a later change is noticed."""

    name: str
    """The tool's name, as `server.tool`."""
    description: str
    digest: str
    """A hash of the tool's description and the schema of its arguments."""
    server_digest: str
    origin: str
    """The server's command or address, for review."""


def get_server_name(tool: str) -> str:
    """Return the server's part of a name of the form `server.tool`."""
    return tool.partition(".")[0]


def digest_json(*values: object) -> str:
    import hashlib  # every runner imports this module, and few come here

    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
