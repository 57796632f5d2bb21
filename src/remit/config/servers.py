"""`[servers.NAME]`: the MCP servers whose tools a task may name."""

import re
from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from remit.config.sections import Address
from remit.model.errors import BadInput
from remit.model.mcp_servers import McpServer
from remit.model.text.spelling import did_you_mean
from remit.validation import SecretName, Section, check_program


class Server(Section):
    command: list[str] = Field(default_factory=list)
    env: dict[str, str] = Field(default_factory=dict)
    secrets: list[SecretName] = Field(default_factory=list)
    url: Address | None = None
    bearer_secret: SecretName | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either a `command` or a `url`.")
        if self.url and (self.env or self.secrets):
            raise ValueError("`env` and `secrets` go with a `command`. Give a `url` its token by `bearer_secret`.")
        if self.url and "@" in self.url.split("/")[2]:
            raise ValueError("keep passwords out of the `url`. Give it a token by `bearer_secret`.")
        if self.command and self.bearer_secret:
            raise ValueError("`bearer_secret` goes with a `url`. Give a `command` its variables by `secrets`.")
        if self.command:
            check_program(self.command, self.env)
        return self


def _with_plain_names(servers: dict[str, Server]) -> dict[str, Server]:
    for name in servers:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            raise ValueError(f"a server's name is up to 64 letters, digits, `-` and `_`, and {name[:80]!r} is not.")
    return servers


Servers = Annotated[dict[str, Server], AfterValidator(_with_plain_names)]


def server_named(name: str, configured: Mapping[str, Server]) -> McpServer:
    """Without the values of its secrets."""
    if not (given := configured.get(name)):
        hint = did_you_mean(name, configured, f"Add it as [servers.{name}].")
        raise BadInput(f"there is no MCP server {name!r} in config.toml. {hint}")
    secret_names = (given.bearer_secret,) if given.bearer_secret else tuple(sorted(set(given.secrets)))
    return McpServer(name, tuple(given.command), given.env, given.url, secret_names)
