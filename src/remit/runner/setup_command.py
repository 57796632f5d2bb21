"""Runs a task's `setup`: a command that comes before the work, with hosts and secrets that the work does not have."""

import time

from remit.engines.shell import run_command
from remit.file_times import CLOCK_TICK
from remit.model.access.permissions import SETUP_HOST
from remit.model.definition import ShellWork
from remit.model.fast_dataclass import fast_replace
from remit.model.outcome import Outcome, Reason, Refusal
from remit.model.refusals import describe_refusals
from remit.model.request import Request
from remit.runner.attempt_context import LocalAttemptContext
from remit.runner.left_secrets import warn_of_left_secret
from remit.runner.sandbox_setup import SandboxSetup

_NO_LOGS = {"npm_config_logs_max": "0"}
"""npm would log its command line, with any token in it, to the cache that the work can read."""


class SetupCommand:
    """One attempt's setup, which runs as a shell task would, in the same folders as the work.

    It has a sandbox, a proxy and an environment of its own, and its processes are all ended before `run` returns. It
    has no undo journal, so what it writes is not among an agent's changes.
    """

    def __init__(self, request: Request, context: LocalAttemptContext, sandbox_setup: SandboxSetup | None) -> None:
        self._request = own = request.for_setup()
        self._sandbox_setup = sandbox_setup and sandbox_setup.for_request(own)
        self._secrets = {name: value for name, value in own.secrets.items() if name not in request.secrets}
        """The secrets that the work does not have."""
        self._observed = Outcome()
        """The refusals and warnings of a setup that has passed."""
        withheld, given, last = set(request.secrets), _NO_LOGS if own.secrets else {}, dict(own.secrets)
        if sandbox_setup and self._sandbox_setup:
            withheld.update(sandbox_setup.network_variables.keys() - request.definition.env.keys())
            withheld.update(replaced := sandbox_setup.inspection_variables)
            given = given | self._sandbox_setup.network_variables
            given |= {name: value for name, value in request.definition.env.items() if name in replaced}
            last |= self._sandbox_setup.inspection_variables
        shared = {name: value for name, value in context.environment.items() if name not in withheld}
        self._context = context.for_request(own, self._sandbox_setup, {**given, **shared, **last})

    def run(self) -> Outcome | None:
        """Run the command, and return the attempt's outcome if that ends it."""
        work, began = self._request.definition.work, time.time() - CLOCK_TICK
        assert isinstance(work, ShellWork)
        outcome = run_command(work, self._request, self._context, "setup")
        if outcome.reason is Reason.EXIT_CODE:
            outcome = fast_replace(outcome, reason=Reason.SETUP_FAILED)
        elif outcome.reason is Reason.TIMEOUT:
            outcome = fast_replace(outcome, detail=f"{outcome.detail} Its setup had not finished.")
        if not self._sandbox_setup:
            return outcome if outcome.reason else None
        outcome = self._sandbox_setup.add_refusals(outcome, self._context.failed_output)
        outcome = fast_replace(outcome, refusals=tuple(map(_name_setup_right, outcome.refusals)))
        if outcome.reason:
            return outcome
        # The run could not succeed now, so no model is paid and no work is done with half of what it needs.
        if blamed := list(map(_name_setup_right, self._sandbox_setup.access_recorder.list_failing_refusals())):
            detail = (
                f"Its setup exited with status 0, but was not allowed to {describe_refusals(blamed, in_setup=True)}, "
                "so the work did not start."
            )
            return fast_replace(outcome, reason=Reason.PERMISSION, detail=detail)
        left = warn_of_left_secret(self._secrets, self._sandbox_setup.path_rules, began)
        self._observed = fast_replace(outcome, warnings=(*outcome.warnings, *left))
        return None

    def add_observations(self, outcome: Outcome) -> Outcome:
        """Add the refusals and warnings of a setup that passed to the outcome of the work, each only once."""
        own, watching = self._observed, outcome.watching
        refusals = {(refusal.kind, refusal.target): refusal for refusal in own.refusals}
        for refusal in outcome.refusals:
            if not (refusal.incidental and (refusal.kind, refusal.target) in refusals):
                refusals[refusal.kind, refusal.target] = refusal
        if watching and own.watching and own.watching.printed_refusal:
            watching = fast_replace(watching, printed_refusal=True)
        warnings = tuple(dict.fromkeys((*own.warnings, *outcome.warnings)))
        return fast_replace(outcome, refusals=tuple(refusals.values()), warnings=warnings, watching=watching)


def _name_setup_right(refusal: Refusal) -> Refusal:
    """Mark the refusal of a host as setup's, so that its repair gives the work nothing."""
    return fast_replace(refusal, kind=SETUP_HOST) if refusal.kind == "host" else refusal
