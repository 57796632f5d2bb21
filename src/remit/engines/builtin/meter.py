"""Counts an attempt's tokens and dollars against its budget."""

import math

from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart

from remit.engines.prices import Tokens, cost, has_price
from remit.model.definition import Budget
from remit.model.money import dollars
from remit.model.outcome import Usage
from remit.model.request import Endpoint

_BYTES_A_TOKEN = 3  # prose runs at about four, so an estimate errs high
_SHORTEST_REPLY = 1_024  # room to call `finish`, however little is left


class Meter:
    def __init__(self, endpoint: Endpoint, budget: Budget, earlier: Usage) -> None:
        """`earlier`: what the run's other attempts have used of the budget."""
        self._endpoint = endpoint
        left = budget.tokens - earlier.input_tokens - earlier.output_tokens
        self._budget = Budget(budget.run - (earlier.cost or 0), left)
        self._conversation_bytes = 0
        self.total = Usage(cost=0.0 if has_price(endpoint) else None)
        self.estimated = False

    def sending(self, text: str) -> None:
        """Note text that joins the conversation, in case the server reports no usage."""
        self._conversation_bytes += len(text.encode(errors="replace"))

    def count(self, response: ModelResponse) -> None:
        reported, reply_bytes = response.usage, _size(response)
        self.estimated |= reported.input_tokens <= 0 or (reported.output_tokens <= 0 and reply_bytes > 0)
        tokens = Tokens(
            input=max(reported.input_tokens, 0) or math.ceil(self._conversation_bytes / _BYTES_A_TOKEN),
            output=max(reported.output_tokens, 0) or math.ceil(reply_bytes / _BYTES_A_TOKEN),
            cache_read=max(reported.cache_read_tokens, 0),
            cache_write=max(reported.cache_write_tokens, 0),
        )
        self._conversation_bytes += reply_bytes
        spent, price = self.total.cost, cost(self._endpoint, tokens)
        self.total = Usage(
            self.total.input_tokens + tokens.input,
            self.total.output_tokens + tokens.output,
            None if spent is None or price is None else round(spent + price, 10),
        )

    def excess(self) -> str | None:
        """How the budget has been passed, as the end of a sentence; None while it holds."""
        if self.total.cost is not None and self.total.cost > self._budget.run:
            return f"spent {dollars(self.total.cost)} of a budget of {dollars(self._budget.run)}"
        if self._tokens_left < 0:
            used = f"{'about ' if self.estimated else ''}{self._budget.tokens - self._tokens_left:,}"
            return f"used {used} tokens of a budget of {self._budget.tokens:,}"
        return None

    def affordable_reply(self) -> int:
        """The most tokens that the next reply should run to."""
        tokens = self._tokens_left
        if self.total.cost is not None and (each := cost(self._endpoint, Tokens(output=1))):
            tokens = min(tokens, math.ceil((self._budget.run - self.total.cost) / each))
        return max(tokens, _SHORTEST_REPLY)

    @property
    def _tokens_left(self) -> int:
        return self._budget.tokens - self.total.input_tokens - self.total.output_tokens


def _size(response: ModelResponse) -> int:
    texts = [part.content for part in response.parts if isinstance(part, TextPart | ThinkingPart)]
    texts += [f"{part.tool_name}{part.args}" for part in response.parts if isinstance(part, ToolCallPart)]
    return sum(len(text.encode(errors="replace")) for text in texts)
