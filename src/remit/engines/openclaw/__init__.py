"""A turn on the user's OpenClaw gateway, through its `/v1/responses` endpoint."""

from remit.engines.library_logs import libraries_silenced
from remit.engines.port import AttemptContext
from remit.model.outcome import Outcome
from remit.model.request import Request


def run_openclaw(request: Request, site: AttemptContext) -> Outcome:
    with libraries_silenced():
        from remit.engines.openclaw.attempt import Attempt

        return Attempt(request, site).run()
