"""Lets requests go out while the budget holds, and counts each of them once, however it ends."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from remit.engines.gateway import limits
from remit.engines.gateway.http_connection import HttpRefusal
from remit.engines.gateway.usage_parser import UsageParser
from remit.engines.gateway.warnings import Notes
from remit.engines.meter import ESTIMATED, LONGEST_REPLY, Meter, tokens_in
from remit.engines.prices import Tokens, has_price
from remit.model.definition import Budget
from remit.model.outcome import AttemptEnded, Usage
from remit.model.request import Endpoint

_UNSEEN_TOKENS_A_SECOND = 200  # a model that thinks shows nothing of it until its usage comes
_LOOK_SECONDS = 0.2
_CUT_OFF = "A reply was cut off before its usage came, so its tokens are estimated."


@dataclass(eq=False)
class Entry:
    """One request to the provider."""

    model: str
    is_paid: bool
    size: int
    reading: UsageParser
    drop_if_abandoned: Callable[[], None]
    reply_limit: int = LONGEST_REPLY
    sent_at: float | None = None
    """None until it has gone out, and again if the provider turns it down."""


class Ledger:
    def __init__(
        self, endpoint: Endpoint, budget: Budget, earlier: Usage, notes: Notes, on_usage: Callable[[Usage], None]
    ) -> None:
        self._endpoint = endpoint
        self._budget = budget
        self._earlier = earlier
        self.notes = notes
        self._on_usage = on_usage
        self._changed = threading.Condition()
        self._open: list[Entry] = []
        self._is_closed = False
        self.stopped: AttemptEnded | None = None

    @cached_property
    def _meter(self) -> Meter:
        """Made late, since prices are slow to load. Use it with the lock held."""
        return Meter(self._endpoint, self._budget, self._earlier)

    @property
    def total(self) -> Usage:
        with self._changed:
            return self._meter.total

    def excess(self) -> str | None:
        with self._changed:
            return self._meter.excess()

    def admit(self, entry: Entry, is_wanted: Callable[[], bool], limit_reply: Callable[[int], int | None]) -> None:
        """Wait until the budget would hold even if all that are under way ran to their limits.

        So however many there are at once, only the last to go out can pass the budget.
        """
        with self._changed:
            while True:
                self.stopped = self.stopped or self._meter.stop()
                if self.stopped:
                    raise HttpRefusal(400, "the run's budget is used up")
                if self._is_closed:
                    raise ConnectionAbortedError
                worst = [(Tokens(tokens_in(e.size), e.reply_limit), e.model) for e in self._open if e.is_paid]
                if len(self._open) < limits.REQUESTS_AT_ONCE and self._meter.affords(worst):
                    break
                for other in self._open:
                    other.drop_if_abandoned()
                self._changed.wait(_LOOK_SECONDS)
                if not is_wanted():
                    raise ConnectionAbortedError
            entry.reply_limit = limit_reply(self._meter.affordable_reply(entry.model)) or LONGEST_REPLY
            self._open.append(entry)

    def sending(self, entry: Entry) -> None:
        """The last word before a request's first byte: none goes out uncounted, or past the budget."""
        with self._changed:
            if self._is_closed:
                raise ConnectionAbortedError
            if self.stopped:
                raise HttpRefusal(400, "the run's budget is used up")
            entry.sent_at = time.monotonic()

    def settle(self, entry: Entry) -> None:
        with self._changed:
            if entry not in self._open:
                return
            self._open.remove(entry)
            self._changed.notify_all()
            if not entry.is_paid or not (tokens := self._tokens(entry)):
                return
            self._meter.add(tokens, entry.model)
            if self._meter.total.cost is not None and not has_price(replace(self._endpoint, model=entry.model)):
                self.notes.add(f"{entry.model} has no known price, so it is priced as {self._endpoint.model}.")
            self.stopped = self.stopped or self._meter.stop()
            self._on_usage(self._meter.total)  # with the lock held, so that totals arrive in order

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
            for entry in list(self._open):
                self.settle(entry)

    def _tokens(self, entry: Entry) -> Tokens | None:
        reading, sent_at = entry.reading, entry.sent_at
        reported = reading.reported
        if sent_at is None or (reading.error and not reading.written and reported == Tokens()):
            return None
        is_whole = reading.is_whole and not reading.error
        if is_whole and reported.input and (reported.output or not reading.written):
            return reported
        self._meter.estimated = True
        self.notes.add(ESTIMATED if is_whole else _CUT_OFF)
        output = reported.output or tokens_in(reading.written)
        if not is_whole:
            unseen = math.ceil((time.monotonic() - sent_at) * _UNSEEN_TOKENS_A_SECOND)
            output = max(reported.output, min(tokens_in(reading.written) + unseen, entry.reply_limit))
        return replace(reported, input=reported.input or tokens_in(entry.size), output=output)
