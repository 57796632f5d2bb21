"""Serves MCP on standard input and output, for the client that started this process."""

import anyio
from mcp.server.stdio import stdio_server

from remit.control.session import Session
from remit.mcp.server import TransportHooks, build_server


def serve(session: Session) -> None:
    """Serve the tools as `session`, until the input ends."""
    anyio.run(_serve, session)


async def _serve(session: Session) -> None:
    server = build_server(TransportHooks(lambda _: session))
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
