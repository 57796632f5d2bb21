"""The built-in agent: a model in a loop with tools that act inside the sandbox."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from remit.engines.port import Site
from remit.model.outcome import Outcome
from remit.model.request import Request


def run_agent(request: Request, site: Site) -> Outcome:
    with _libraries_silenced():
        from remit.engines.builtin.conversation import Conversation  # importing pydantic-ai can warn too

        return Conversation(request, site).hold()


@contextmanager
def _libraries_silenced() -> Iterator[None]:
    # What an SDK logs would reach the scheduler's log with the key unmasked.
    before = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
