"""Works out how many tokens a conversation comes to, before it is sent or where a server reports none."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic_ai.messages import (
    BaseToolCallPart,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    ToolReturnPart,
)
from pydantic_ai.tools import ToolDefinition

from remit.engines.builtin.searches import has_searched
from remit.engines.meter import estimate_tokens


@dataclass(frozen=True)
class AttachedFile:
    """The metadata of a tool's result that holds a file: the result as text alone, and what the file costs."""

    text: str
    tokens: int


def measure_request(messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition]) -> int:
    """Return a request's tokens: the last count of the provider's, if it gave one, plus an estimate of the rest."""
    for index in reversed(range(len(messages))):
        if isinstance(response := messages[index], ModelResponse) and _is_measure_of_context(response):
            return response.usage.total_tokens + estimate_messages(messages[index + 1 :])
    return estimate_request(messages, tools)


def _is_measure_of_context(response: ModelResponse) -> bool:
    # A reply that searched the web is charged for reading the conversation once for each search.
    return response.usage.input_tokens > 0 and not has_searched(response)


def estimate_request(messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition]) -> int:
    """Estimate a request's tokens, with its instructions and the definitions of its tools."""
    definitions = "".join(f"{tool.name}{tool.description}{tool.parameters_json_schema}" for tool in tools)
    return _estimate_text(get_instructions(messages) + definitions) + estimate_messages(messages)


def get_instructions(messages: Sequence[ModelMessage]) -> str:
    requests = (message for message in reversed(messages) if isinstance(message, ModelRequest))
    return next((request.instructions for request in requests if request.instructions), "")


def estimate_messages(messages: Sequence[ModelMessage]) -> int:
    return sum(estimate_part(part) for message in messages for part in message.parts)


def estimate_part(part: ModelRequestPart | ModelResponsePart) -> int:
    if isinstance(part, ToolReturnPart) and isinstance(part.metadata, AttachedFile):
        return part.metadata.tokens
    if isinstance(part, BaseToolCallPart):
        return _estimate_text(f"{part.tool_name}{part.args}")
    return _estimate_text(str(getattr(part, "content", None) or ""))


def _estimate_text(text: str) -> int:
    return estimate_tokens(len(text.encode(errors="replace")))
