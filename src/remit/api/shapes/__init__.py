"""The shapes of the documents that `control` makes, for OpenAPI. The tests hold every answer to its shape."""
