"""The command line: it parses, calls a use case, and renders."""
