"""The tools with which a model manages tasks. The MCP server and Remit's own chat both offer these."""
