"""Git repositories that tasks work in: mirrors, each attempt's clone, the work that it leaves, and GitHub."""
