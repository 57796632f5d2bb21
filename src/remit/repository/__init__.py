"""Git repositories: mirrors, the clone that a run works in, what it leaves, and GitHub."""
