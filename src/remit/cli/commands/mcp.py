"""`remit mcp`, which serves the tools that manage tasks to an MCP client on standard input and output."""

from typing import Annotated

import typer

from remit.app import open_session
from remit.control.model_tools.dispatch import make_model_session
from remit.control.model_tools.table import SCOPES
from remit.model.access.actor import parse_scopes


def mcp(
    scope: Annotated[
        list[str] | None,
        typer.Option(
            metavar="S", help=f"Offer only the tools of: {', '.join(sorted(SCOPES))}. By default, not run.read."
        ),
    ] = None,
    more_scopes: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,
) -> None:
    """An MCP client starts this. It acts for you, or for REMIT_TOKEN, and can never approve or start anything."""
    scope_names = [*(scope or ()), *(more_scopes or ())]
    session = make_model_session(open_session(), "MCP", parse_scopes(scope_names) if scope_names else None)
    from remit.mcp.over_stdio import serve  # `mcp` takes a second to import

    serve(session)
