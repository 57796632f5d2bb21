"""Meters the built-in agent's and the chat's use of a model, from pydantic-ai's responses."""

from collections.abc import Sequence

from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.tools import ToolDefinition

from remit.engines.builtin.conversation_size import estimate_messages, estimate_request
from remit.engines.meter import Meter
from remit.engines.prices import TokenCounts


class ResponseMeter(Meter):
    """A meter that reads the usage in each response, and estimates it from the text where there is none."""

    def add_response(
        self, response: ModelResponse, messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition]
    ) -> None:
        """Add to the total the tokens of a response, and of the messages and tools that it answers."""
        reported, reply_tokens = response.usage, estimate_messages([response])
        self.is_estimated |= reported.input_tokens <= 0 or (reported.output_tokens <= 0 and reply_tokens > 0)
        tokens = TokenCounts(
            input=max(reported.input_tokens, 0) or estimate_request(messages, tools),
            output=max(reported.output_tokens, 0) or reply_tokens,
            cache_read=max(reported.cache_read_tokens, 0),
            cache_write=max(reported.cache_write_tokens, 0),
        )
        self.add(tokens)
