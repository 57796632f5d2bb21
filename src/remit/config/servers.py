"""The `[servers.NAME]` sections of `config.toml`: the MCP servers whose tools a task may name."""

import re
from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from remit.config.sections import Address
from remit.model.errors import BadInput
from remit.model.mcp_servers import McpServer
from remit.model.text.spelling import did_you_mean
from remit.validation import SecretName, Section, check_program


def _check_scope(scope: str) -> str:
    if not re.fullmatch(r"[!#-\[\]-~]+", scope):
        raise ValueError('give each scope by itself, as in ["read", "write"].')
    return scope


def _check_redirect_uri(uri: str) -> str:
    found = re.fullmatch(r"http://(?:127\.0\.0\.1|localhost):(\d{1,5})/[\w./-]*", uri, re.ASCII)
    if not found or int(found[1]) > 65_535:
        raise ValueError("must be a port and a path on this machine, as in http://127.0.0.1:8123/callback.")
    return uri


class ServerSection(Section):
    """One MCP server, which is either a `command` to start or a `url` to call."""

    command: list[str] = Field(default_factory=list)
    env: dict[str, str] = Field(default_factory=dict)
    secrets: list[SecretName] = Field(default_factory=list)
    url: Address | None = None
    bearer_secret: SecretName | None = None
    scopes: list[Annotated[str, AfterValidator(_check_scope)]] | None = None
    client_id: str | None = None
    client_secret: SecretName | None = None
    redirect_uri: Annotated[str, AfterValidator(_check_redirect_uri)] | None = None

    @model_validator(mode="after")
    def _check_command_or_url(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either a `command` or a `url`.")
        if self.url and (self.env or self.secrets):
            raise ValueError("`env` and `secrets` go with a `command`. Give a `url` its token by `bearer_secret`.")
        if self.url and "@" in self.url.split("/")[2]:
            raise ValueError("keep passwords out of the `url`. Give it a token by `bearer_secret`.")
        if self.command and self.bearer_secret:
            raise ValueError("`bearer_secret` goes with a `url`. Give a `command` its variables by `secrets`.")
        has_login_keys = self.scopes is not None or self.client_id or self.client_secret or self.redirect_uri
        if has_login_keys and (self.command or self.bearer_secret):
            raise ValueError("the keys of a login, such as `client_id`, go with a `url` that has no `bearer_secret`.")
        if self.client_secret and not self.client_id:
            raise ValueError("a `client_secret` needs a `client_id`.")
        if self.command:
            check_program(self.command, self.env)
        return self


def _check_server_names(servers: dict[str, ServerSection]) -> dict[str, ServerSection]:
    for name in servers:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            raise ValueError(f"a server's name is up to 64 letters, digits, `-` and `_`, and {name[:80]!r} is not.")
    return servers


Servers = Annotated[dict[str, ServerSection], AfterValidator(_check_server_names)]


def find_server(name: str, configured: Mapping[str, ServerSection]) -> McpServer:
    """Return the MCP server of this name, without the values of its secrets, or raise BadInput."""
    if not (section := configured.get(name)):
        hint = did_you_mean(name, configured, f"Add it as [servers.{name}].")
        raise BadInput(f"there is no MCP server {name!r} in config.toml. {hint}")
    secret_names = (section.bearer_secret,) if section.bearer_secret else tuple(sorted(set(section.secrets)))
    return McpServer(name, tuple(section.command), section.env, section.url, secret_names)
