"""What an engine is given for one attempt, and nothing else."""

from dataclasses import dataclass, field
from datetime import datetime

from remit.model.definition import Definition, Permissions

SHORTEST_KEY = 8
"""Anything shorter is a placeholder, such as local servers are given."""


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
