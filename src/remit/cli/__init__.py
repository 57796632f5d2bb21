"""The `remit` command line. Each command parses its arguments, calls a use case, and prints the result."""
