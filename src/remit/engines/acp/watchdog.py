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
"""How long the agent has to call `finish` after the reply that passed the budget."""
OUTAGE_SECONDS = 300
REJECTIONS = 3


class AgentWatchdog:
    """Watches a coding agent's start and its gateway, and raises the error that ends the attempt."""

    def __init__(
        self, gateway: Gateway, transcript: MaskedTranscript, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._gateway = gateway
        self._transcript = transcript
        self._clock = clock
        self._started_at = clock()
        self._stopped_at: float | None = None
        self._failure: AttemptEnded | None = None
        self._failing_since = 0.0
        self._failure_count = self._notes_copied = 0

    def check(self, *, has_session: bool) -> None:
        """Raise if the agent is too slow to start, is past its budget, or keeps failing to get an answer."""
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
        self._failure, self._failure_count = failure, self._failure_count + 1 if failure else 0
        # With no work to lose, waiting for the network is left to the task's own retries.
        is_unstarted = isinstance(failure, NoConnection) and not self._gateway.total.tokens
        is_outage = failure and failure.reason is Reason.UNAVAILABLE and not is_unstarted
        if failure and (now - self._failing_since > OUTAGE_SECONDS if is_outage else self._failure_count >= REJECTIONS):
            raise failure

    def raise_gateway_error(self) -> None:
        """Raise the gateway's reason, if it has one, for an agent that has stopped.

        An agent takes the gateway's refusals for its own failure, or for the end of a turn.
        """
        if ended := self._gateway.stopped or self._gateway.failure:
            raise ended

    def copy_notes(self) -> None:
        """Write the gateway's new notes to the transcript."""
        for note in self._gateway.notes[self._notes_copied :]:
            self._transcript.add("note", note)
            self._notes_copied += 1
