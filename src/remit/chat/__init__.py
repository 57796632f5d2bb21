"""Lets a person manage tasks by talking to a model, which has the same tools as an MCP client."""
