"""Coding agents, driven over the Agent Client Protocol inside the sandbox."""

from remit.engines.library_logs import silence_libraries
from remit.engines.port import AttemptContext
from remit.model.outcome import Outcome
from remit.model.request import Request


def run_coding_agent(request: Request, context: AttemptContext) -> Outcome:
    """Execute an attempt of a task whose `agent` is a coding agent."""
    with silence_libraries():
        from remit.engines.acp.attempt import run_attempt

        return run_attempt(request, context)
