"""Work on a whole store: checking its health, copying it, and reading the one that a restore replaces."""
