"""Ends an attempt that the agent itself would drag out: it does not start, has no budget left, or has no model."""

import time
from collections.abc import Callable

from remit.engines.acp.jsonrpc import ProtocolError
from remit.engines.gateway import Gateway
from remit.engines.model_errors import NoConnection
from remit.engines.transcript_writer import MaskedTranscript
from remit.model.outcome import AttemptEnded, Reason

START_SECONDS = 120
LAST_CALL_SECONDS = 5
"""In which the reply that passed the budget can still call `finish`."""
OUTAGE_SECONDS = 300
REJECTIONS = 3


class AgentWatchdog:
    def __init__(self, gateway: Gateway, scribe: MaskedTranscript, clock: Callable[[], float] = time.monotonic) -> None:
        self._gateway = gateway
        self._scribe = scribe
        self._clock = clock
        self._started_at = clock()
        self._stopped_at: float | None = None
        self._failure: AttemptEnded | None = None
        self._failing_since = 0.0
        self._failures = self._notes = 0

    def keep(self, *, has_session: bool) -> None:
        now = self._clock()
        self.copy_notes()
        if not has_session and now - self._started_at > START_SECONDS:
            raise ProtocolError(f"had not opened a session after {START_SECONDS} s")
        if stopped := self._gateway.stopped:
            self._stopped_at = now if self._stopped_at is None else self._stopped_at
            if now - self._stopped_at > LAST_CALL_SECONDS:
                raise stopped
        if (failure := self._gateway.failure) is self._failure:
            return
        # Some agents try again for ever.
        self._failing_since = self._failing_since if self._failure else now
        self._failure, self._failures = failure, self._failures + 1 if failure else 0
        # With no work to lose, waiting for the network is left to the task's own retries.
        is_unstarted = isinstance(failure, NoConnection) and not self._gateway.total.tokens
        is_passing = failure and failure.reason is Reason.UNAVAILABLE and not is_unstarted
        if failure and (now - self._failing_since > OUTAGE_SECONDS if is_passing else self._failures >= REJECTIONS):
            raise failure

    def end_if_cut_off(self) -> None:
        """When the agent has stopped. It takes the gateway's refusals for its own failure, or for the end of a turn."""
        if ended := self._gateway.stopped or self._gateway.failure:
            raise ended

    def copy_notes(self) -> None:
        for note in self._gateway.notes[self._notes :]:
            self._scribe.add("note", note)
            self._notes += 1
