"""Makes a model's reply fit to be sent back to it, as part of the conversation."""

from dataclasses import replace

from pydantic_ai.messages import ModelResponse, ModelResponsePart, TextPart, ThinkingPart, ToolCallPart

from remit.model.loose_json import map_strings
from remit.model.text.storable import make_storable


def make_sendable(response: ModelResponse) -> ModelResponse:
    """Remove lone surrogates from a reply. JSON can bring them in, and no SDK can send them back."""
    return replace(response, parts=list(map(_clean_part, response.parts)))


def _clean_part(part: ModelResponsePart) -> ModelResponsePart:
    if isinstance(part, TextPart | ThinkingPart):
        return replace(part, content=make_storable(part.content))
    if isinstance(part, ToolCallPart):
        call: ToolCallPart = part  # its subclasses each have a fixed name
        return replace(call, tool_name=make_storable(call.tool_name), args=map_strings(call.args, make_storable))
    return part
