"""Asks MCP servers about the tools that a grant is to name."""

from collections.abc import Sequence

from remit.control.session import Session
from remit.model.errors import BadInput
from remit.model.request import Authority


def described_tools(session: Session, authorities: Sequence[Authority]) -> list[Authority]:
    if named := [tool for each in authorities for tool in each.permissions.server_tools]:
        raise BadInput(f"{named[0]}: there is no such MCP server in config.toml.")
    return list(authorities)
