"""Counts an attempt's tokens and dollars against its budget."""

import math
from collections.abc import Sequence

from remit.engines.prices import TokenCounts, compute_cost, has_price
from remit.model.definition import Budget
from remit.model.outcome import AttemptEnded, ModelUsage, Reason, Usage
from remit.model.request import Endpoint
from remit.model.text.formats import format_dollars

ESTIMATED_NOTE = "The server reports no usage, so tokens are estimated from the length of the text."
CUT_OFF_NOTE = "A reply was cut off before its usage came, so its tokens are estimated."
LONGEST_REPLY = 128_000  # tokens; no model writes more
BYTES_A_TOKEN = 3  # prose runs at about four, so an estimate errs high

_SHORTEST_REPLY = 1_024  # room to call `finish`, however little is left


def estimate_tokens(size: int) -> int:
    """Estimate the tokens in this many bytes of text."""
    return math.ceil(size / BYTES_A_TOKEN)


class Meter:
    """Adds up the tokens and dollars that an attempt uses, and compares them with its run's budget.

    `endpoints` are the task's model and its fallbacks, and `earlier` is what the run's other attempts have used.
    """

    def __init__(self, endpoints: Sequence[Endpoint], budget: Budget, earlier: Usage) -> None:
        self._endpoints = endpoints
        self._budget = budget
        self._earlier = earlier
        self.total = Usage(cost=0.0 if any(map(has_price, endpoints)) else None)
        self.is_estimated = False

    def add(self, endpoint: Endpoint, tokens: TokenCounts) -> None:
        self.total = self._add_tokens(self.total, endpoint, tokens)

    def excess(self) -> str | None:
        """Say how the budget has been passed, as the end of a sentence. None while the budget holds."""
        return self._describe_excess(self.total)

    def budget_error(self) -> AttemptEnded | None:
        """Return the error that ends the attempt, once the budget has been passed."""
        excess = self.excess()
        return AttemptEnded(Reason.BUDGET, f"The agent was stopped when it had {excess}.") if excess else None

    def can_afford(self, requests: list[tuple[Endpoint, TokenCounts]]) -> bool:
        """Whether the budget would hold after all of these requests."""
        total = self.total
        for endpoint, tokens in requests:
            total = self._add_tokens(total, endpoint, tokens)
        return not self._describe_excess(total)

    def affordable_reply(self, endpoint: Endpoint) -> int:
        """Return the most tokens that this model's next reply should run to."""
        used, token_price = self._earlier + self.total, self._compute_cost(endpoint, TokenCounts(output=1))
        limit = self._budget.token_limit(costs_money=bool(token_price))
        tokens = LONGEST_REPLY if limit is None else limit - self._budget.count_limited_tokens(used)
        if token_price:
            tokens = min(tokens, math.ceil((self._budget.run - used.known_cost) / token_price))
        return max(tokens, _SHORTEST_REPLY)

    def _add_tokens(self, total: Usage, endpoint: Endpoint, tokens: TokenCounts) -> Usage:
        cost = self._compute_cost(endpoint, tokens)
        used = Usage(tokens.input, tokens.output, cost, (ModelUsage(endpoint.name, tokens.input, tokens.output, cost),))
        return total + used if total.models else used

    def _compute_cost(self, endpoint: Endpoint, tokens: TokenCounts) -> float | None:
        # A helper with no known price costs what the task's model does, or one call would lift the dollar budget.
        cost = compute_cost(endpoint, tokens)
        return compute_cost(self._endpoints[0], tokens) if cost is None and endpoint not in self._endpoints else cost

    def _describe_excess(self, total: Usage) -> str | None:
        used = self._earlier + total
        if used.known_cost > self._budget.run:
            return f"spent {format_dollars(used.known_cost)} of a budget of {format_dollars(self._budget.run)}"
        if (tokens := self._budget.count_limited_tokens(used)) > self._budget.tokens:
            about = "about " if self.is_estimated else ""
            return f"used {about}{tokens:,} tokens of a budget of {self._budget.tokens:,}"
        return None
