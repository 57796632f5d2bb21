"""The OpenClaw engine: runs a task as a turn on the user's OpenClaw gateway, through its `/v1/responses` endpoint."""

from remit.engines.library_logs import silence_libraries
from remit.engines.port import AttemptContext
from remit.model.outcome import Outcome
from remit.model.request import Request


def run_openclaw(request: Request, context: AttemptContext) -> Outcome:
    """Execute an attempt of a task whose `agent` is OpenClaw."""
    with silence_libraries():
        from remit.engines.openclaw.attempt import OpenClawAttempt

        return OpenClawAttempt(request, context).run()
