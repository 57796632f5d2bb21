"""Use cases that only read: tasks, runs, chains, workers and metrics."""
