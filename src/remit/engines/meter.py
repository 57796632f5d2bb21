"""Counts an attempt's tokens and dollars against its budget."""

import math
from dataclasses import replace

from remit.engines.prices import Tokens, cost, costs_money, has_price
from remit.model.definition import Budget
from remit.model.outcome import AttemptEnded, Reason, Usage
from remit.model.request import Endpoint
from remit.model.text.formats import dollars

ESTIMATED = "The server reports no usage, so tokens are estimated from the length of the text."
LONGEST_REPLY = 128_000  # tokens; no model writes more

_BYTES_A_TOKEN = 3  # prose runs at about four, so an estimate errs high
_SHORTEST_REPLY = 1_024  # room to call `finish`, however little is left


def tokens_in(size: int) -> int:
    """An estimate for this many bytes of text."""
    return math.ceil(size / _BYTES_A_TOKEN)


class Meter:
    """Where a method takes a `model`, that is another of the endpoint's provider."""

    def __init__(self, endpoint: Endpoint, budget: Budget, earlier: Usage) -> None:
        """`earlier`: what the run's other attempts have used of the budget."""
        self._endpoint = endpoint
        self._budget = budget
        self._token_limit = budget.token_limit(costs_money=costs_money(endpoint))
        self._earlier = earlier
        self.total = Usage(cost=0.0 if has_price(endpoint) else None)
        self.estimated = False

    def add(self, tokens: Tokens, model: str | None = None) -> None:
        self.total = self._with(self.total, tokens, model)

    def excess(self) -> str | None:
        """How the budget has been passed, as the end of a sentence; None while it holds."""
        return self._excess(self.total)

    def stop(self) -> AttemptEnded | None:
        """What ends the attempt, once the budget has been passed."""
        excess = self.excess()
        return AttemptEnded(Reason.BUDGET, f"The agent was stopped when it had {excess}.") if excess else None

    def affords(self, requests: list[tuple[Tokens, str]]) -> bool:
        """Whether the budget would hold after all of these, each with its model."""
        total = self.total
        for tokens, model in requests:
            total = self._with(total, tokens, model)
        return not self._excess(total)

    def affordable_reply(self, model: str | None = None) -> int:
        """The most tokens that the next reply should run to."""
        used, spent = self._of_the_run(self.total)
        tokens = LONGEST_REPLY if self._token_limit is None else self._token_limit - used
        if spent is not None and (each := self._cost(Tokens(output=1), model)):
            tokens = min(tokens, math.ceil((self._budget.run - spent) / each))
        return max(tokens, _SHORTEST_REPLY)

    def _with(self, total: Usage, tokens: Tokens, model: str | None) -> Usage:
        return total + Usage(tokens.input, tokens.output, self._cost(tokens, model))

    def _cost(self, tokens: Tokens, model: str | None) -> float | None:
        # A helper with no known price costs what the endpoint's model does, or one call would lift the dollar budget.
        own = cost(replace(self._endpoint, model=model), tokens) if model else None
        return cost(self._endpoint, tokens) if own is None else own

    def _of_the_run(self, total: Usage) -> tuple[int, float | None]:
        """Tokens and dollars, with those of the earlier attempts."""
        used = self._earlier.tokens + total.tokens
        return used, None if total.cost is None else round(total.cost + (self._earlier.cost or 0), 10)

    def _excess(self, total: Usage) -> str | None:
        used, spent = self._of_the_run(total)
        if spent is not None and spent > self._budget.run:
            return f"spent {dollars(spent)} of a budget of {dollars(self._budget.run)}"
        if self._token_limit is not None and used > self._token_limit:
            return f"used {'about ' if self.estimated else ''}{used:,} tokens of a budget of {self._token_limit:,}"
        return None
