"""Adds to a request what only the worker has: its secrets' values, its model's endpoint, and ways to sign in."""

from collections.abc import Callable
from dataclasses import replace

from remit import vault
from remit.config import Config
from remit.home import Home
from remit.model.definition import AgentWork
from remit.model.errors import BadInput, Refused
from remit.model.outcome import AttemptEnded, Reason
from remit.model.request import Request
from remit.model.servers import ToolServer


def provided(request: Request, home: Home, config: Callable[[], Config]) -> Request:
    if not request.may_need_secrets:
        return request
    try:
        secrets = vault.reveal(home, request.sealed, request.authority.permissions.secrets)
        if isinstance(work := request.definition.work, AgentWork):
            request = _for_an_agent(request, work, home, config())
    except Refused as error:
        raise AttemptEnded(Reason.SECRET_MISSING, error.message) from error
    if request.definition.is_on_github:
        request = _for_github(request, home, config())
    return replace(request, secrets=secrets, sealed={}, first_owners_sealed={})


def _for_github(request: Request, home: Home, config: Config) -> Request:
    assert request.owner
    access = vault.github_access(home, config.github, request.owner.name, request.sealed, request.first_owners_sealed)
    return replace(request, github=access)


def _for_an_agent(request: Request, work: AgentWork, home: Home, config: Config) -> Request:
    try:
        endpoint = config.endpoint_for(work)
    except BadInput as error:
        raise AttemptEnded(
            Reason.MODEL, f"The model {work.model or work.agent} cannot be used: {error.message}"
        ) from error
    endpoint = vault.with_key(home, endpoint, request.sealed, is_first_owner=request.is_first_owners)
    return replace(request, endpoint=endpoint, servers=_servers(request, home, config))


def _servers(request: Request, home: Home, config: Config) -> tuple[ToolServer, ...]:
    try:
        servers = config.tool_servers(request.authority.permissions.server_tools)
    except BadInput as error:
        raise AttemptEnded(Reason.TOOL_UNAVAILABLE, f"A tool cannot be used: {error.message}") from error
    return tuple(replace(server, secrets=vault.reveal(home, request.sealed, server.secret_names)) for server in servers)
