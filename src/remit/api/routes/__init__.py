"""The routes. Each parses, calls one use case and gives its document; its docstring is its reference."""
