"""What an engine is given for one attempt, and nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from remit.model.definition import Definition, Permissions
from remit.model.masking import SHORTEST_KEY, Mask
from remit.model.secrets import Secret
from remit.model.servers import ServerTool, ToolServer


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens."""

    input: float
    output: float


@dataclass(frozen=True)
class Endpoint:
    """Where a model is reached."""

    provider: str
    api: str
    """`anthropic`, `openai-responses`, `openai-chat` or `google`."""
    model: str
    """The name without its provider."""
    url: str | None = None
    """None: the API's own service."""
    key_variable: str | None = None
    """The environment variable that holds the key; None when the server needs no key."""
    key: str | None = field(default=None, repr=False)
    price: Price | None = None
    """From the config. It takes the place of a known price."""

    def holds_key(self, text: str) -> bool:
        return self.key is not None and len(self.key) >= SHORTEST_KEY and self.key in text


@dataclass(frozen=True)
class Authority:
    """What a grant lets a run do, as things stood for the person who approved it."""

    permissions: Permissions
    path: str
    """Their PATH."""
    toolchains: tuple[str, ...]
    """The folders and files that the programs on that PATH need to read."""
    user_home: str
    umask: int = 0o022
    server_tools: tuple[ServerTool, ...] = ()
    """The MCP tools among its permissions, as their servers described them."""


@dataclass(frozen=True)
class Request:
    run_id: str
    task: str
    trigger: str
    """`schedule`, `manual` or `recovery`."""
    due_at: datetime
    definition: Definition
    authority: Authority
    """Its permissions are the ones in force; the definition's are only what was asked for."""
    endpoint: Endpoint | None = None
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The values of those that its grant names."""
    servers: tuple[ToolServer, ...] = ()
    """The MCP servers whose tools its grant names."""
    sealed: Mapping[str, Secret] = field(default_factory=dict, repr=False)
    """Its owner's secrets, encrypted. The worker opens those that are needed, and a runner gets none of these."""

    @property
    def may_need_secrets(self) -> bool:
        """An agent may need them for its model and its MCP servers, whatever its grant names."""
        return bool(self.authority.permissions.secrets) or self.definition.is_agent

    @cached_property
    def mask(self) -> Mask:
        hidden = {name: value for server in self.servers for name, value in server.secrets.items()}
        if self.endpoint and self.endpoint.key:
            hidden[self.endpoint.key_variable or "key"] = self.endpoint.key
        return Mask(hidden | dict(self.secrets))
