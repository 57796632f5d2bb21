"""What a run does without when its clone holds a fork's code, which a stranger has written."""

from dataclasses import replace
from typing import Any

from remit.model.mcp_servers import get_server_name
from remit.model.request import Request


def restrict_to_fork(request: Request, commit: str) -> Request:
    """Return the request for a run on a fork's commit: with no secret of any kind, and no pull request."""
    withheld: dict[str, Any] = dict.fromkeys(("secrets", "setup_secrets", "credentials", "setup_credentials"), ())
    permissions = replace(request.authority.permissions, pull_request=False, **withheld)
    authority = replace(request.authority, permissions=permissions)
    return replace(request, authority=authority, fork_commit=commit, loads_equipment=False)


def drop_signed_in_servers(request: Request) -> Request:
    """Return a fork's request without the MCP servers that have a secret or a login, and without their tools."""
    servers = tuple(server for server in request.servers if not (server.secret_names or server.takes_login))
    names, granted = {server.name for server in servers}, request.authority.permissions
    kept = tuple(tool for tool in request.authority.server_tools if get_server_name(tool.name) in names)
    dropped = set(granted.server_tools) - {tool.name for tool in kept}
    tools = granted.tools and tuple(tool for tool in granted.tools if tool not in dropped)
    authority = replace(request.authority, permissions=replace(granted, tools=tools), server_tools=kept)
    return replace(request, servers=servers, authority=authority)
