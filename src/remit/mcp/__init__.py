"""The tools with which a model manages tasks, and the MCP server that offers them."""
