"""Remit as a client of MCP servers. Its modules import `mcp`, which takes a second, so load them only when needed."""
