"""What the API, the web pages and MCP share over HTTP: authentication, limits, and errors as statuses."""
