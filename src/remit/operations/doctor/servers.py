"""Doctor's check that no login to an MCP server is known to have lapsed."""

from collections.abc import Iterator

from remit.control.server_logins import list_servers
from remit.model.secrets.logins import ask_to_log_in
from remit.operations.doctor.findings import Finding, Installation, failure, ok, warning


def check_logins(installation: Installation) -> Iterator[Finding]:
    session = installation.loaded_config and installation.config.servers and installation.session
    for status in list_servers(session) if session else ():
        name = status.server.name
        if status.login == "lapsed":
            report = failure if status.tasks else warning
            yield report(f"Your login to the MCP server {name} has lapsed.", ask_to_log_in(name))
        elif status.login == "logged-in":
            yield ok(f"You are logged in to the MCP server {name}.")
