"""Puts a file in a tool's result, and makes a conversation's results smaller: text for a file, or less of a text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from pydantic_ai.messages import BinaryContent, ModelMessage, ModelRequest, ToolReturnPart

from remit.engines.builtin.conversation_size import AttachedFile, estimate_messages, estimate_part
from remit.engines.converter import Converted
from remit.engines.meter import BYTES_A_TOKEN
from remit.engines.quoting import cut_middle

_CUT_NOTE = "\n[There was no room for all of this result. To see its middle, ask for less at a time.]"
_NOTES_TOKENS = 50  # that note, and the one in the middle
_SHORTEST_TOKENS = 120


def attach_file(result: ToolReturnPart, file: Converted) -> ToolReturnPart:
    """Return a result that shows this file in place of its text."""
    content = [file.caption, BinaryContent(file.data, media_type=file.media_type)]
    return replace(result, content=content, metadata=AttachedFile(str(result.content), file.tokens))


def list_results(messages: Sequence[ModelMessage]) -> Iterator[ToolReturnPart]:
    return (part for message in messages for part in message.parts if isinstance(part, ToolReturnPart))


def get_text(result: ToolReturnPart) -> str:
    return result.metadata.text if isinstance(result.metadata, AttachedFile) else str(result.content)


def count_file_bytes(messages: Sequence[ModelMessage]) -> int:
    files = (file for result in list_results(messages) if result.metadata for file in result.files)
    return sum(len(file.data) for file in files if isinstance(file, BinaryContent))


def remove_files(messages: Sequence[ModelMessage], why: str) -> list[ModelMessage]:
    """Return the messages with each file's text in its place, and a note that gives the reason."""
    return _map_results(messages, lambda result: _remove_file(result, why))


def shorten_results(messages: Sequence[ModelMessage], tokens: int) -> list[ModelMessage]:
    """Return the messages with their longest results cut to one length, so that all come to about `tokens`."""
    sizes = sorted(map(estimate_part, list_results(messages)))
    left = tokens - (estimate_messages(messages) - sum(sizes))
    while sizes and sizes[0] * len(sizes) <= left:  # the shortest needs no more than its share
        left -= sizes.pop(0)
    if not sizes:
        return list(messages)
    return _map_results(messages, lambda result: _shorten(result, max(left // len(sizes), _SHORTEST_TOKENS)))


def _shorten(result: ToolReturnPart, tokens: int) -> ToolReturnPart:
    if estimate_part(result) > tokens:
        result = _remove_file(result, "there was no room for it")
    if estimate_part(result) > tokens:
        kept = cut_middle(str(result.content), (tokens - _NOTES_TOKENS) * BYTES_A_TOKEN)
        result = replace(result, content=kept.removesuffix(_CUT_NOTE) + _CUT_NOTE)
    return result


def _remove_file(result: ToolReturnPart, why: str) -> ToolReturnPart:
    if not isinstance(result.metadata, AttachedFile):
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
