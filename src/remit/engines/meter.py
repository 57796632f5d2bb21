"""Counts an attempt's tokens and dollars against its budget."""

import math
from dataclasses import replace

from remit.engines.prices import TokenCounts, compute_cost, costs_money, has_price
from remit.model.definition import Budget
from remit.model.outcome import AttemptEnded, Reason, Usage
from remit.model.request import Endpoint
from remit.model.text.formats import format_dollars

ESTIMATED_NOTE = "The server reports no usage, so tokens are estimated from the length of the text."
LONGEST_REPLY = 128_000  # tokens; no model writes more
BYTES_A_TOKEN = 3  # prose runs at about four, so an estimate errs high

_SHORTEST_REPLY = 1_024  # room to call `finish`, however little is left


def estimate_tokens(size: int) -> int:
    """Estimate the tokens in this many bytes of text."""
    return math.ceil(size / BYTES_A_TOKEN)


class Meter:
    """Adds up the tokens and dollars that an attempt uses, and compares them with its run's budget.

    `earlier` is what the run's other attempts have used. Where a method takes a `model`, that is another model of the
    endpoint's provider, whose price applies.
    """

    def __init__(self, endpoint: Endpoint, budget: Budget, earlier: Usage) -> None:
        self._endpoint = endpoint
        self._budget = budget
        self._token_limit = budget.token_limit(costs_money=costs_money(endpoint))
        self._earlier = earlier
        self.total = Usage(cost=0.0 if has_price(endpoint) else None)
        self.is_estimated = False

    def add(self, tokens: TokenCounts, model: str | None = None) -> None:
        self.total = self._add_tokens(self.total, tokens, model)

    def excess(self) -> str | None:
        """Say how the budget has been passed, as the end of a sentence. None while the budget holds."""
        return self._describe_excess(self.total)

    def budget_error(self) -> AttemptEnded | None:
        """Return the error that ends the attempt, once the budget has been passed."""
        excess = self.excess()
        return AttemptEnded(Reason.BUDGET, f"The agent was stopped when it had {excess}.") if excess else None

    def can_afford(self, requests: list[tuple[TokenCounts, str]]) -> bool:
        """Whether the budget would hold after all of these requests, each given with its model."""
        total = self.total
        for tokens, model in requests:
            total = self._add_tokens(total, tokens, model)
        return not self._describe_excess(total)

    def affordable_reply(self, model: str | None = None) -> int:
        """Return the most tokens that the next reply should run to."""
        used, spent = self._run_totals(self.total)
        tokens = LONGEST_REPLY if self._token_limit is None else self._token_limit - used
        if spent is not None and (token_price := self._compute_cost(TokenCounts(output=1), model)):
            tokens = min(tokens, math.ceil((self._budget.run - spent) / token_price))
        return max(tokens, _SHORTEST_REPLY)

    def _add_tokens(self, total: Usage, tokens: TokenCounts, model: str | None) -> Usage:
        return total + Usage(tokens.input, tokens.output, self._compute_cost(tokens, model))

    def _compute_cost(self, tokens: TokenCounts, model: str | None) -> float | None:
        # A helper with no known price costs what the endpoint's model does, or one call would lift the dollar budget.
        own = compute_cost(replace(self._endpoint, model=model), tokens) if model else None
        return compute_cost(self._endpoint, tokens) if own is None else own

    def _run_totals(self, total: Usage) -> tuple[int, float | None]:
        """Return the run's tokens and dollars: `total`, plus those of the earlier attempts."""
        used = self._earlier.tokens + total.tokens
        return used, None if total.cost is None else round(total.cost + (self._earlier.cost or 0), 10)

    def _describe_excess(self, total: Usage) -> str | None:
        used, spent = self._run_totals(total)
        if spent is not None and spent > self._budget.run:
            return f"spent {format_dollars(spent)} of a budget of {format_dollars(self._budget.run)}"
        if self._token_limit is not None and used > self._token_limit:
            return f"used {'about ' if self.is_estimated else ''}{used:,} tokens of a budget of {self._token_limit:,}"
        return None
