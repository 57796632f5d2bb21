"""Meters the built-in agent's and the chat's use of a model, from pydantic-ai's responses."""

from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart

from remit.engines import meter
from remit.engines.prices import TokenCounts


class ResponseMeter(meter.Meter):
    """A meter that reads the usage in each response, and estimates it from the text where there is none."""

    _conversation_bytes = 0

    def add_sent_text(self, text: str) -> None:
        """Note text that joins the conversation, in case the server reports no usage."""
        self._conversation_bytes += len(text.encode(errors="replace"))

    def add_response(self, response: ModelResponse) -> None:
        """Add a response's tokens to the total."""
        reported, reply_bytes = response.usage, _measure_reply(response)
        self.is_estimated |= reported.input_tokens <= 0 or (reported.output_tokens <= 0 and reply_bytes > 0)
        tokens = TokenCounts(
            input=max(reported.input_tokens, 0) or meter.estimate_tokens(self._conversation_bytes),
            output=max(reported.output_tokens, 0) or meter.estimate_tokens(reply_bytes),
            cache_read=max(reported.cache_read_tokens, 0),
            cache_write=max(reported.cache_write_tokens, 0),
        )
        self._conversation_bytes += reply_bytes
        self.add(tokens)


def _measure_reply(response: ModelResponse) -> int:
    texts = [part.content for part in response.parts if isinstance(part, TextPart | ThinkingPart)]
    texts += [f"{part.tool_name}{part.args}" for part in response.parts if isinstance(part, ToolCallPart)]
    return sum(len(text.encode(errors="replace")) for text in texts)
