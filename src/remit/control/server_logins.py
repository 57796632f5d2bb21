"""Use cases for an owner's logins to MCP servers: logging in, logging out, and listing the servers."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from remit.config.servers import find_server
from remit.control import secrets
from remit.control.session import Session, needs
from remit.engines.library_logs import silence_libraries
from remit.model.access.actor import Scope
from remit.model.errors import BadInput, Forbidden, NotFound, Refused
from remit.model.mcp_servers import LoginLink, LoginOptions, McpServer, get_server_name
from remit.model.secrets.logins import get_login_secret
from remit.transitions.logins import StoredLogins

LoginState = Literal["logged-in", "lapsed", "none"]


@dataclass(frozen=True)
class ServerStatus:
    """An MCP server of the config, with the owner's login to it and their tasks that use it."""

    server: McpServer
    login: LoginState | None
    """None for a server that takes no login. `logged-in` means that the provider has not been seen to refuse it."""
    tasks: tuple[str, ...]


@needs(Scope.APPROVE)
def log_in(session: Session, name: str, show: Callable[[LoginLink], None]) -> ServerStatus:
    """Log in to a server, in place of any earlier login. This waits for a person to use the link that it shows."""
    _require_admin(session)
    server, section = find_server(name, session.config.servers), session.config.servers[name]
    if not server.takes_login:
        instead = "its `bearer_secret`" if server.url else "the `secrets` of its `command`"
        raise BadInput(f"The MCP server {name} takes no login: it is given {instead}.")
    client_secret = section.client_secret and secrets.reveal(session, [section.client_secret])[section.client_secret]
    options = LoginOptions(
        section.scopes, section.client_id, client_secret and client_secret.strip(), section.redirect_uri
    )
    with silence_libraries():
        from remit.engines.mcp_client import login_flow

        login = login_flow.log_in(server, options, show)
    with session.begin_change() as tx:
        secrets.seal_and_store(session, tx, get_login_secret(name), login)
    return _describe(session, server)


@needs(Scope.APPROVE)
def log_out(session: Session, name: str) -> bool:
    """Delete a login, even if its server has left the config. Returns whether the provider revoked it too."""
    login = None
    with suppress(Refused):  # without the key it can still be deleted
        if not (login := StoredLogins(session.store, session.actor.owner).get(name)):
            raise NotFound(f"You are not logged in to an MCP server {name[:80]}.")
    secrets.delete(session, get_login_secret(name))
    with silence_libraries():
        from remit.engines.mcp_client import login_flow

        return login is not None and login_flow.revoke(login)


@needs(Scope.READ)
def list_servers(session: Session) -> list[ServerStatus]:
    _require_admin(session)
    return [_describe(session, find_server(name, session.config.servers)) for name in sorted(session.config.servers)]


def _describe(session: Session, server: McpServer) -> ServerStatus:
    with session.store.read() as tx:
        tasks = tx.tasks.list_for_owner(session.actor.owner)
    tools = {
        task.name: (task.grant.authority if task.grant else task.definition).permissions.server_tools for task in tasks
    }
    users = tuple(task for task in tools if server.name in map(get_server_name, tools[task]))
    return ServerStatus(server, _find_login_state(session, server) if server.takes_login else None, users)


def _find_login_state(session: Session, server: McpServer) -> LoginState:
    if not (login := StoredLogins(session.store, session.actor.owner).get(server.name)):
        return "none"
    from remit.engines.mcp_client.oauth import is_usable

    return "logged-in" if is_usable(server, login) else "lapsed"


def _require_admin(session: Session) -> None:
    if not session.person.is_admin:
        raise Forbidden("Only an admin's tasks can use MCP servers.")
