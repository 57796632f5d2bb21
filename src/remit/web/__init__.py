"""The web pages, rendered on the server. Each handler parses a form, calls a use case in `control`, and renders."""
