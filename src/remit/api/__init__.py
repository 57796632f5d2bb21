"""The REST API: it parses, calls a use case, and answers with its document."""
