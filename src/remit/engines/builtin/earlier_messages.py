"""Turns the earlier runs of a conversation back into the messages that the built-in agent's model is sent."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, groupby
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from remit.engines.continuation import quote_reply
from remit.engines.port import ConversationPart
from remit.engines.quoting import fence
from remit.model.loose_json import map_strings
from remit.model.text.storable import make_storable

EarlierPart = UserPromptPart | ToolReturnPart | TextPart | ToolCallPart


def list_earlier_parts(
    opening: str, conversation: Sequence[ConversationPart], names: Mapping[str, str]
) -> Iterator[EarlierPart]:
    """Yield what was said, with a result after every call. `names` gives the model's name for a granted tool."""
    numbers = count(1)
    yield UserPromptPart(opening)
    for part in conversation:
        if part.reply:
            yield UserPromptPart(quote_reply(part.reply, part.commenter))
        for entry, following in zip(part.entries, (*part.entries[1:], None), strict=False):
            if entry.kind == "message":
                yield TextPart(entry.text)
            elif entry.kind in ("prompt", "note"):
                yield UserPromptPart(fence("What Remit said here", entry.text))  # it may quote a check's output
            elif entry.kind == "tool_call":
                name = names.get(entry.tool or "") or re.sub(r"[^\w-]", "_", entry.tool or "_", flags=re.ASCII)[:64]
                # Nine letters and digits, which is the only form that some providers take.
                yield (call := ToolCallPart(name, _parse_arguments(entry.text), f"old{next(numbers):06}"))
                if following and following.kind in ("tool_result", "tool_error"):
                    text, has_worked = following.text, following.kind == "tool_result"
                else:
                    has_worked = name == "finish"
                    text = "Finished." if has_worked else "The run ended here."
                yield ToolReturnPart(name, text, call.tool_call_id, outcome="success" if has_worked else "failed")


def group_into_messages(parts: Sequence[EarlierPart], instructions: str) -> list[ModelMessage]:
    """Group the parts into requests and responses, which then alternate."""
    messages: list[ModelMessage] = []
    for is_from_model, grouped in groupby(parts, lambda part: isinstance(part, TextPart | ToolCallPart)):
        group: list[Any] = list(grouped)
        messages.append(ModelResponse(group) if is_from_model else ModelRequest(group, instructions=instructions))
    return messages


def _parse_arguments(text: str) -> dict[str, Any]:
    try:
        if isinstance(arguments := json.loads(text, parse_constant=str), dict):
            return dict(map_strings(arguments, make_storable))
    except (ValueError, RecursionError):
        pass
    return {"arguments": text}
