"""A conversation with a model that has the same tools as an MCP client."""
