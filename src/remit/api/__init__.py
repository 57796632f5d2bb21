"""The REST API: each route parses a request, calls a use case in `control`, and answers with a JSON document."""
