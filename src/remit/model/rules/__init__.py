"""The decisions about runs, as pure functions: whether one starts, is retried or fires a child, and what follows."""
