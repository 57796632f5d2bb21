"""Finds a worker's runners without its help."""

from remit.sandbox.tree import end_marked

WORKER_MARK = "REMIT_WORKER_ID"
"""In each runner's environment."""


def end_runners(worker_id: str) -> None:
    """A frozen worker's runners would go on, and an agent's would start new commands."""
    end_marked(f"{WORKER_MARK}={worker_id}")
