"""Finds and ends a worker's runners from another process. It imports little, since a worker's watchdog loads it."""

from remit.sandbox.processes.tree import kill_by_environment

WORKER_MARK = "REMIT_WORKER_ID"
"""The variable that holds the worker's id in each runner's environment, by which `end_runners` finds them."""


def end_runners(worker_id: str) -> None:
    """End a worker's runners, from any process.

    A frozen worker's runners would go on, and an agent's would start new commands.
    """
    kill_by_environment(f"{WORKER_MARK}={worker_id}")
