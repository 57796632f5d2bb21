"""Measures a conversation, and makes the results of tools in it smaller: text in place of a file, or less of a text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from pydantic_ai.messages import (
    BaseToolCallPart,
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponsePart,
    ToolReturnPart,
)

from remit.engines.converter import Converted
from remit.engines.meter import estimate_tokens

_PART_TOKENS = 10  # for a part's role, id and the like
_SHORTEST_TOKENS = 100


@dataclass(frozen=True)
class _AttachedFile:
    """What is kept with a result that holds a file, and not sent: the result as text alone, and the file's cost."""

    text: str
    tokens: int


def attach_file(result: ToolReturnPart, file: Converted) -> ToolReturnPart:
    """Return a result that shows this file in place of its text."""
    content = [file.caption, BinaryContent(file.data, media_type=file.media_type)]
    return replace(result, content=content, metadata=_AttachedFile(str(result.content), file.tokens))


def estimate_size(messages: Sequence[ModelMessage]) -> int:
    """Estimate the tokens of these messages, without the instructions and the tools' definitions."""
    return sum(_estimate_part(part) for message in messages for part in message.parts)


def count_file_bytes(messages: Sequence[ModelMessage]) -> int:
    files = (file for result in list_results(messages) if result.metadata for file in result.files)
    return sum(len(file.data) for file in files if isinstance(file, BinaryContent))


def list_results(messages: Sequence[ModelMessage]) -> Iterator[ToolReturnPart]:
    return (part for message in messages for part in message.parts if isinstance(part, ToolReturnPart))


def get_text(result: ToolReturnPart) -> str:
    return result.metadata.text if isinstance(result.metadata, _AttachedFile) else str(result.content)


def remove_files(messages: Sequence[ModelMessage], why: str) -> list[ModelMessage]:
    """Return the messages with each file's text in its place, and a note that gives the reason."""
    return _map_results(messages, lambda result: _remove_file(result, why))


def shorten_results(messages: Sequence[ModelMessage], tokens: int) -> list[ModelMessage]:
    """Return the messages with their longest results cut to one length, so that all come to about `tokens`."""
    sizes = sorted(map(_estimate_part, list_results(messages)))
    left = tokens - (estimate_size(messages) - sum(sizes))
    for index, size in enumerate(sizes):
        if size > (share := max(left // (len(sizes) - index), _SHORTEST_TOKENS)):
            return _map_results(messages, lambda result: _shorten(result, share))
        left -= size
    return list(messages)


def cut_middle(text: str, tokens: int, note: str) -> str:
    """Return the start and the end of a text, with the note between them, unless it fits in `tokens`."""
    if (size := estimate_tokens(len(text.encode(errors="replace")))) <= tokens:
        return text
    half = max(len(text) * (tokens - estimate_tokens(len(note))) // size // 2, 1)
    return f"{text[:half]}\n{note}\n{text[-half:]}"


def _shorten(result: ToolReturnPart, tokens: int) -> ToolReturnPart:
    if _estimate_part(result) <= tokens:
        return result
    text = str(_remove_file(result, "there is no room for it").content)
    note = "[The middle is left out, for lack of room. To see it, ask for less at a time.]"
    return replace(result, content=cut_middle(text, tokens - 2 * _PART_TOKENS, note), metadata=None)


def _remove_file(result: ToolReturnPart, why: str) -> ToolReturnPart:
    if not isinstance(result.metadata, _AttachedFile):
        return result
    return replace(result, content=f"[The file itself is not shown: {why}.]\n{result.metadata.text}", metadata=None)


def _map_results(
    messages: Sequence[ModelMessage], change: Callable[[ToolReturnPart], ToolReturnPart]
) -> list[ModelMessage]:
    return [
        replace(message, parts=[change(part) if isinstance(part, ToolReturnPart) else part for part in message.parts])
        if isinstance(message, ModelRequest)
        else message
        for message in messages
    ]


def _estimate_part(part: ModelRequestPart | ModelResponsePart) -> int:
    if isinstance(part, ToolReturnPart) and isinstance(part.metadata, _AttachedFile):
        return _PART_TOKENS + part.metadata.tokens
    content = part.args if isinstance(part, BaseToolCallPart) else getattr(part, "content", None)
    return _PART_TOKENS + estimate_tokens(len(str(content or "").encode(errors="replace")))
