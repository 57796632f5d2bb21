"""The process that serves the API, the pages and MCP, apart from the scheduler."""
