"""The MCP server, which offers a model the tools in `control/model_tools`."""
