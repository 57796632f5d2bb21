"""The built-in agent: a model in a loop with tools that act inside the sandbox."""

from remit.engines.library_logs import silence_libraries
from remit.engines.port import AttemptContext
from remit.model.outcome import Outcome
from remit.model.request import Request


def run_agent(request: Request, context: AttemptContext) -> Outcome:
    """Execute an attempt of a task whose work is a prompt for the built-in agent."""
    with silence_libraries():
        from remit.engines.builtin.conversation import BuiltinAttempt  # importing pydantic-ai can warn too

        return BuiltinAttempt(request, context).run()
