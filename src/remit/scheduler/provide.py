"""Adds to a request what only the worker has: its secrets' values, its model's endpoint and its MCP servers."""

from collections.abc import Collection
from dataclasses import replace

from remit import vault
from remit.config import Config
from remit.home import Home
from remit.model.definition import AgentWork
from remit.model.errors import BadInput, Refused
from remit.model.outcome import AttemptEnded, Reason
from remit.model.request import Endpoint, Request
from remit.model.servers import ToolServer


def provided(request: Request, home: Home) -> Request:
    if not request.may_need_secrets:
        return request
    secrets = _values(request, home, request.authority.permissions.secrets)
    if isinstance(work := request.definition.work, AgentWork):
        try:
            # Read afresh, so that a provider or server added since this worker started is known to it.
            config = Config.load(home)
            endpoint = config.endpoint(work.model)
        except BadInput as error:
            raise AttemptEnded(Reason.MODEL, f"The model {work.model} cannot be used: {error.message}") from error
        request = replace(request, endpoint=_with_key(request, home, endpoint), servers=_servers(request, home, config))
    return replace(request, secrets=secrets, sealed={})


def _values(request: Request, home: Home, names: Collection[str]) -> dict[str, str]:
    try:
        return vault.reveal(home, request.sealed, names)
    except Refused as error:
        raise AttemptEnded(Reason.SECRET_MISSING, error.message) from error


def _with_key(request: Request, home: Home, endpoint: Endpoint) -> Endpoint:
    """The owner's secret comes first, then this process's environment."""
    name = endpoint.key_secret(request.sealed) or (None if endpoint.key else endpoint.key_variable)
    if name is None:
        return endpoint
    return replace(endpoint, key_variable=name, key=_values(request, home, [name])[name].strip(), key_is_stored=True)


def _servers(request: Request, home: Home, config: Config) -> tuple[ToolServer, ...]:
    try:
        servers = config.tool_servers(request.authority.permissions.server_tools)
    except BadInput as error:
        raise AttemptEnded(Reason.TOOL_UNAVAILABLE, f"A tool cannot be used: {error.message}") from error
    return tuple(replace(server, secrets=_values(request, home, server.secret_names)) for server in servers)
