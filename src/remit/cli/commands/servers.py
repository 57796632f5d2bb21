"""`remit server`, whose commands list the MCP servers, and log in to and out of those that use OAuth."""

import os
import sys
import threading
import webbrowser
from contextlib import suppress
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, Yes
from remit.cli.terminal import Terminal
from remit.control import documents, server_logins
from remit.model.mcp_servers import LoginLink

group = typer.Typer(add_completion=False, rich_markup_mode=None)

ServerName = Annotated[str, typer.Argument(metavar="NAME", help="The server, as in [servers.NAME] in config.toml.")]


@group.command("login")
def log_in(name: ServerName, yes: Yes = False, as_json: Json = False) -> None:
    """Log in to an MCP server in your browser. Remit keeps the tokens with your secrets, and renews them."""
    session, out = open_session(), Terminal(as_json)
    status = server_logins.log_in(session, name, lambda link: _show_link(link, Terminal(False, stderr=True)))
    if as_json:
        out.print_json(documents.mcp_server(status))
    elif status.tasks:
        out.print_paragraph(f"Logged in to {name}. It is used by {', '.join(status.tasks)}.")
    else:
        out.print_paragraph(f"Logged in to {name}. To give a task one of its tools, list {name}.TOOL in its `tools`.")


@group.command("logout")
def log_out(name: ServerName, yes: Yes = False, as_json: Json = False) -> None:
    """Delete your login to an MCP server, and ask its provider to revoke it."""
    is_revoked, out = server_logins.log_out(open_session(), name), Terminal(as_json)
    if as_json:
        out.print_json({"name": name, "revoked": is_revoked})
    else:
        caveat = "" if is_revoked else " Its provider did not revoke the tokens, so remove Remit's access there too."
        out.print_paragraph(f"Logged out of {name}.{caveat}")


@group.command("list")
def list_servers(as_json: Json = False) -> None:
    """List the MCP servers, with your login to each and the tasks that use it."""
    out, statuses = Terminal(as_json), server_logins.list_servers(open_session())
    if as_json:
        out.print_json([documents.mcp_server(status) for status in statuses])
    elif not statuses:
        out.print_line("There are no MCP servers. Add one as [servers.NAME] in config.toml.")
    else:
        rows = [((each.server.name, "bold"), each.login or "", ", ".join(each.tasks)) for each in statuses]
        out.print_table(("name", "login", "tasks"), rows)


def _show_link(link: LoginLink, out: Terminal) -> None:
    out.print_line("To log in, open this address in a browser:")
    print(link.url, file=sys.stderr, flush=True)  # not wrapped, so that it can be copied
    out.print_paragraph(
        "A browser on another machine ends at a page that does not load. Paste that page's address here."
    )
    # With no display, `webbrowser` would start a text browser in this terminal.
    if sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        threading.Thread(target=webbrowser.open, args=(link.url,), daemon=True).start()
    threading.Thread(target=_take_pasted_address, args=(link,), daemon=True).start()


def _take_pasted_address(link: LoginLink) -> None:
    # Unbuffered, as a thread that is left waiting in a buffered read would stop Python from exiting cleanly.
    with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as lines:
        for line in lines:
            if address := line.decode(errors="replace").strip():
                if link.pass_on_redirect(address):
                    return
                print("That is not the address at which this login ended. Paste all of it.", file=sys.stderr)
