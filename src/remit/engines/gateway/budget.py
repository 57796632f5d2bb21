"""Lets the gateway's requests go out while the budget holds, and counts each of them once, however it ends."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from remit.engines.gateway import limits
from remit.engines.gateway.http_connection import HttpRefusal
from remit.engines.gateway.notes import GatewayNotes
from remit.engines.gateway.usage_parser import UsageParser
from remit.engines.meter import CUT_OFF_NOTE, ESTIMATED_NOTE, LONGEST_REPLY, Meter, estimate_tokens
from remit.engines.prices import TokenCounts, has_price
from remit.model.definition import Budget
from remit.model.outcome import AttemptEnded, Usage
from remit.model.request import Endpoint

_UNSEEN_TOKENS_A_SECOND = 200  # a model that thinks shows nothing of it until its usage comes
_POLL_SECONDS = 0.2


@dataclass(eq=False)
class MeteredRequest:
    """One request to the provider, with what is needed to count its tokens."""

    endpoint: Endpoint
    is_paid: bool
    size: int
    parser: UsageParser
    drop_if_abandoned: Callable[[], None]
    reply_limit: int = LONGEST_REPLY
    sent_at: float | None = None
    """When the request went out. None until then, and again if the provider turns it down."""


class BudgetGuard:
    """Keeps the budget for requests that run at once: `admit` each, then `mark_sent`, and last `count_usage`."""

    def __init__(
        self,
        endpoints: Sequence[Endpoint],
        budget: Budget,
        earlier: Usage,
        notes: GatewayNotes,
        on_usage: Callable[[Usage], None],
    ) -> None:
        self._endpoints = endpoints
        self._budget = budget
        self._earlier = earlier
        self.notes = notes
        self._on_usage = on_usage
        self._changed = threading.Condition()
        self._open: list[MeteredRequest] = []
        self._is_closed = False
        self.stopped: AttemptEnded | None = None
        """The error that ends the attempt, once the budget has been passed."""

    @cached_property
    def _meter(self) -> Meter:
        """The meter, made late since prices are slow to load. Use it with the lock held."""
        return Meter(self._endpoints, self._budget, self._earlier)

    @property
    def total(self) -> Usage:
        with self._changed:
            return self._meter.total

    def excess(self) -> str | None:
        with self._changed:
            return self._meter.excess()

    def admit(
        self, metered: MeteredRequest, is_wanted: Callable[[], bool], limit_reply: Callable[[int], int | None]
    ) -> None:
        """Wait until the budget would hold even if all that are under way ran to their limits.

        So however many there are at once, only the last to go out can pass the budget.
        """
        with self._changed:
            while True:
                self.stopped = self.stopped or self._meter.budget_error()
                if self.stopped:
                    raise HttpRefusal(400, "the run's budget is used up")
                if self._is_closed:
                    raise ConnectionAbortedError
                paid = [other for other in self._open if other.is_paid]
                worst = [(each.endpoint, TokenCounts(estimate_tokens(each.size), each.reply_limit)) for each in paid]
                if len(self._open) < limits.REQUESTS_AT_ONCE and self._meter.can_afford(worst):
                    break
                for other in self._open:
                    other.drop_if_abandoned()
                self._changed.wait(_POLL_SECONDS)
                if not is_wanted():
                    raise ConnectionAbortedError
            metered.reply_limit = limit_reply(self._meter.affordable_reply(metered.endpoint)) or LONGEST_REPLY
            self._open.append(metered)

    def mark_sent(self, metered: MeteredRequest) -> None:
        """Check once more just before a request's first byte, so that none goes out uncounted or past the budget."""
        with self._changed:
            if self._is_closed:
                raise ConnectionAbortedError
            if self.stopped:
                raise HttpRefusal(400, "the run's budget is used up")
            metered.sent_at = time.monotonic()

    def count_usage(self, metered: MeteredRequest) -> None:
        """Add an ended request's tokens to the total. A second call for the same request does nothing."""
        with self._changed:
            if metered not in self._open:
                return
            self._open.remove(metered)
            self._changed.notify_all()
            if not metered.is_paid or not (tokens := self._find_tokens(metered)):
                return
            self._meter.add(endpoint := metered.endpoint, tokens)
            if endpoint not in self._endpoints and not has_price(endpoint) and has_price(own := self._endpoints[0]):
                self.notes.add(f"{endpoint.model} has no known price, so it is priced as {own.model}.")
            self.stopped = self.stopped or self._meter.budget_error()
            self._on_usage(self._meter.total)  # with the lock held, so that totals arrive in order

    def close(self) -> None:
        """Count every request that is still under way, and admit no more."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
            for metered in list(self._open):
                self.count_usage(metered)

    def _find_tokens(self, metered: MeteredRequest) -> TokenCounts | None:
        """Return the tokens that the provider reported, or else an estimate. None if the request cost nothing."""
        parser, sent_at = metered.parser, metered.sent_at
        reported = parser.reported
        if sent_at is None or (parser.error and not parser.text_bytes and reported == TokenCounts()):
            return None
        is_whole = parser.is_whole and not parser.error
        if is_whole and reported.input and (reported.output or not parser.text_bytes):
            return reported
        self._meter.is_estimated = True
        self.notes.add(ESTIMATED_NOTE if is_whole else CUT_OFF_NOTE)
        output = reported.output or estimate_tokens(parser.text_bytes)
        if not is_whole:
            unseen = math.ceil((time.monotonic() - sent_at) * _UNSEEN_TOKENS_A_SECOND)
            output = max(reported.output, min(estimate_tokens(parser.text_bytes) + unseen, metered.reply_limit))
        return replace(reported, input=reported.input or estimate_tokens(metered.size), output=output)
