"""Use cases that act on runs: starting, cancelling, allowing, answering and undoing them, and sweeping once."""
