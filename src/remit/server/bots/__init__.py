"""The process that listens to two-way channels. `launcher` starts it from a server, and `listener` is what it runs."""
