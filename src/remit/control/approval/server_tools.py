"""Asks MCP servers about the tools that a grant is to name, and puts the answers in words for review."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from remit.control.secrets import reveal
from remit.control.session import Session
from remit.model.errors import BadInput, Refused
from remit.model.mcp_servers import ServerTool, server_of
from remit.model.request import Authority
from remit.model.text.spelling import did_you_mean

_SHOWN_CHARS = 400


def described_tools(session: Session, authorities: Sequence[Authority]) -> list[Authority]:
    """The authorities, which are all one approver's, with their MCP tools pinned as they are now."""
    names = sorted({name for each in authorities for name in each.permissions.server_tools})
    pinned = _ask(session, names, authorities[0]) if names else {}
    return [
        replace(each, server_tools=tuple(pinned[name] for name in each.permissions.server_tools))
        for each in authorities
    ]


def describe(authority: Authority) -> list[str]:
    return [f"{tool.name}: {_in_brief(tool.description) or '(no description)'}" for tool in authority.server_tools]


def warnings(authority: Authority) -> list[str]:
    origins = {server_of(tool.name): tool.origin for tool in authority.server_tools}
    return [
        f"The MCP server {server} ({_in_brief(origin)}) runs outside the sandbox, with your rights. "
        "The grant's paths and hosts do not limit what its tools do."
        for server, origin in origins.items()
    ]


def _ask(session: Session, names: Sequence[str], approver: Authority) -> dict[str, ServerTool]:
    servers = [replace(each, secrets=reveal(session, each.secret_names)) for each in session.config.tool_servers(names)]
    from remit.engines.library_logs import silence_libraries
    from remit.engines.mcp_client.connection import ServerGone, connect_servers

    try:
        with silence_libraries(), connect_servers(servers, approver, {}) as connections:
            listed = {server: connection.tools() for server, connection in connections.items()}
    except ServerGone as gone:
        raise Refused(f"{gone} Mend it, or take its tools out of the task.", code="tool-unavailable") from gone
    for name in names:
        if name not in listed[server_of(name)]:
            raise BadInput(_no_such_tool(name, listed[server_of(name)]))
    return {name: connections[server_of(name)].pin(name, listed[server_of(name)][name]) for name in names}


def _no_such_tool(name: str, listed: Iterable[str]) -> str:
    server, _, tool = name.partition(".")
    known = sorted(each.partition(".")[2] for each in listed)  # the shared prefix would make every name seem near
    hint = did_you_mean(tool, known, f"Its tools are: {_in_brief(', '.join(known)) or 'none'}.")
    return f"the MCP server {server} has no tool {tool!r}. {hint}"


def _in_brief(text: str) -> str:
    line = " ".join(text.split())
    return (
        line if len(line) <= _SHOWN_CHARS else f"{line[:_SHOWN_CHARS]}… ({len(line) - _SHOWN_CHARS:,} more characters)"
    )
