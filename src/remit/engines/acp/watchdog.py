"""Ends an attempt that the agent itself would drag out: it does not start, has no budget left, or has no model."""

import time
from collections.abc import Callable

from remit.engines.acp.jsonrpc import ProtocolError
from remit.engines.gateway import Gateway
from remit.engines.transcript_writer import MaskedTranscript
from remit.model.outcome import AttemptEnded, Reason

START_SECONDS = 120
LAST_CALL_SECONDS = 5
"""How long the agent has to call `finish` after the reply that passed the budget."""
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
        self._failure_count = self._notes_copied = self._requests_at_resume = 0

    def note_restart(self) -> None:
        """Give the agent its time to start again."""
        self._started_at = self._clock()

    def check(self, *, has_session: bool) -> None:
        """Raise if the agent is too slow to start, is past its budget, or will get no answer."""
        now = self._clock()
        self.copy_notes()
        if not has_session and now - self._started_at > START_SECONDS:
            raise ProtocolError(f"had not opened a session after {START_SECONDS} s")
        if stopped := self._gateway.stopped:
            self._stopped_at = now if self._stopped_at is None else self._stopped_at
            if now - self._stopped_at > LAST_CALL_SECONDS:
                raise stopped
        if outage := self._gateway.lasting_outage:
            raise outage
        if (failure := self._gateway.failure) is self._failure:
            return
        is_rejection = failure is not None and failure.reason is not Reason.UNAVAILABLE
        self._failure, self._failure_count = failure, self._failure_count + 1 if is_rejection else 0
        if failure and self._failure_count >= REJECTIONS:  # some agents try again for ever
            raise failure

    def should_resume(self) -> bool:
        """Whether an agent that has ended its turn gave up on an outage which the gateway can still wait out.

        That happens when a reply breaks off after its start, or when the agent tires of waiting for one.
        """
        gateway, requests = self._gateway, self._gateway.request_count
        is_outage = gateway.failure is not None and gateway.failure.reason is Reason.UNAVAILABLE
        has_asked_since, self._requests_at_resume = requests > self._requests_at_resume, requests
        return is_outage and has_asked_since and not (gateway.lasting_outage or gateway.stopped)

    def raise_gateway_error(self) -> None:
        """Raise the gateway's reason, if it has one, for an agent that has stopped.

        An agent takes the gateway's refusals for its own failure, or for the end of a turn.
        """
        if ended := self._gateway.stopped or self._gateway.lasting_outage or self._gateway.failure:
            raise ended

    def copy_notes(self) -> None:
        """Write the gateway's new notes to the transcript."""
        for note in self._gateway.notes[self._notes_copied :]:
            self._transcript.add("note", note)
            self._notes_copied += 1
