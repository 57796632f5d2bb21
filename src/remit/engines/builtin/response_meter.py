"""Meters the built-in agent's and the chat's use of a model, from pydantic-ai's responses."""

from collections.abc import Sequence

from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.tools import ToolDefinition

from remit.engines.builtin.conversation_size import estimate_messages, estimate_request, measure_request
from remit.engines.builtin.searches import count_searches
from remit.engines.meter import Meter
from remit.engines.prices import TokenCounts
from remit.model.request import Endpoint


class ResponseMeter(Meter):
    """A meter that reads the usage in each response, and estimates it from the text where there is none."""

    _last = TokenCounts()
    has_lost_a_response = False

    def add_response(
        self,
        endpoint: Endpoint,
        response: ModelResponse,
        messages: Sequence[ModelMessage],
        tools: Sequence[ToolDefinition],
    ) -> None:
        """Add to the total the tokens of a response, and of the messages and tools that it answers."""
        reported, reply_tokens = response.usage, estimate_messages([response])
        self.is_estimated |= reported.input_tokens <= 0 or (reported.output_tokens <= 0 and reply_tokens > 0)
        self._last = TokenCounts(
            input=max(reported.input_tokens, 0) or estimate_request(messages, tools),
            output=max(reported.output_tokens, 0) or reply_tokens,
            cache_read=max(reported.cache_read_tokens, 0),
            cache_write=max(reported.cache_write_tokens, 0),
            charged=None if reported.cost is None else float(reported.cost),
            web_searches=count_searches(response),
        )
        self.add(endpoint, self._last)

    def add_lost_response(
        self, endpoint: Endpoint, messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition]
    ) -> None:
        """Count a response that was cut off, which the provider may charge for, as if it were like the last one."""
        self.has_lost_a_response = True
        size, last = measure_request(messages, tools), self._last
        self.add(endpoint, TokenCounts(size, last.output, min(last.cache_read + last.cache_write, size)))
