"""Pins in a grant the MCP servers' tools that a task may use, and describes them in review."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from remit.control.secrets import reveal
from remit.control.session import Session
from remit.model.errors import BadInput, Refused
from remit.model.mcp_servers import ServerTool, get_server_name
from remit.model.request import Authority
from remit.model.text.spelling import did_you_mean
from remit.transitions.logins import StoredLogins

_SHOWN_CHARS = 400


def pin_server_tools(session: Session, authorities: Sequence[Authority]) -> list[Authority]:
    """Return the authorities with their MCP tools pinned as the servers describe them now.

    The authorities must all be one approver's, since the servers are started once, with the first of them.
    """
    names = sorted({name for authority in authorities for name in authority.permissions.server_tools})
    pinned = _fetch_tools(session, names, authorities[0]) if names else {}
    return [
        replace(authority, server_tools=tuple(pinned[name] for name in authority.permissions.server_tools))
        for authority in authorities
    ]


def describe_tools(authority: Authority) -> list[str]:
    """Return a line for each pinned MCP tool, with its name and the start of its description."""
    return [f"{tool.name}: {_abbreviate(tool.description) or '(no description)'}" for tool in authority.server_tools]


def find_warnings(authority: Authority) -> list[str]:
    """Warn, for each MCP server whose tools are granted, that the sandbox does not confine it."""
    origins = {get_server_name(tool.name): tool.origin for tool in authority.server_tools}
    return [
        f"The MCP server {server} ({_abbreviate(origin)}) runs outside the sandbox, with your rights. "
        "The grant's paths and hosts do not limit what its tools do."
        for server, origin in origins.items()
    ]


def _fetch_tools(session: Session, names: Sequence[str], approver: Authority) -> dict[str, ServerTool]:
    """Connect to the servers of the named tools, and return each tool as its server describes it, by name."""
    servers = [
        replace(server, secrets=reveal(session, server.secret_names)) for server in session.config.tool_servers(names)
    ]
    from remit.engines.library_logs import silence_libraries
    from remit.engines.mcp_client.connection import LoginNeeded, ServerGone, connect_servers

    logins = StoredLogins(session.store, session.actor.owner)
    try:
        with silence_libraries(), connect_servers(servers, approver, {}, logins) as connections:
            listed = {server: connection.tools() for server, connection in connections.items()}
    except LoginNeeded as error:
        raise Refused(error.message, code="server-login") from error
    except ServerGone as error:
        raise Refused(f"{error} Mend it, or take its tools out of the task.", code="tool-unavailable") from error
    for name in names:
        if name not in listed[get_server_name(name)]:
            raise BadInput(_describe_missing_tool(name, listed[get_server_name(name)]))
    return {name: connections[get_server_name(name)].pin(name, listed[get_server_name(name)][name]) for name in names}


def _describe_missing_tool(name: str, listed: Iterable[str]) -> str:
    server, _, tool = name.partition(".")
    known = sorted(
        listed_name.partition(".")[2] for listed_name in listed
    )  # the shared prefix would make every name seem near
    hint = did_you_mean(tool, known, f"Its tools are: {_abbreviate(', '.join(known)) or 'none'}.")
    return f"the MCP server {server} has no tool {tool!r}. {hint}"


def _abbreviate(text: str) -> str:
    """Put a text on one line, and cut it short if it is long."""
    line = " ".join(text.split())
    return (
        line if len(line) <= _SHOWN_CHARS else f"{line[:_SHOWN_CHARS]}… ({len(line) - _SHOWN_CHARS:,} more characters)"
    )
