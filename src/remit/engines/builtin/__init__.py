"""The built-in agent: a model in a loop with tools that act inside the sandbox."""

from remit.engines.library_logs import libraries_silenced
from remit.engines.port import AttemptContext
from remit.model.outcome import Outcome
from remit.model.request import Request


def run_agent(request: Request, site: AttemptContext) -> Outcome:
    with libraries_silenced():
        from remit.engines.builtin.conversation import Conversation  # importing pydantic-ai can warn too

        return Conversation(request, site).hold()
