"""Prepares a run's transcript for the web: as pages of blocks to show, or as plain text to download."""

from collections.abc import Iterator
from dataclasses import dataclass

from remit.model.limits import KIB
from remit.runfiles.transcript import OUTPUT_KINDS, TranscriptEntry, TranscriptReader

PAGE_BYTES = 128 * KIB
_MAX_BLOCK_CHARS = 2 * PAGE_BYTES
"""An entry can be megabytes long, so a page shows only this much of it. The download has it all."""


@dataclass
class Block:
    """One item on a transcript's page: a message, a stretch of output, or a tool call with its `result`."""

    offset: int
    kind: str
    text: str
    tool: str | None = None
    result: "Block | None" = None
    omitted_chars: int = 0


@dataclass(frozen=True)
class TranscriptPage:
    blocks: list[Block]
    number: int
    page_count: int


def read_transcript_page(reader: TranscriptReader, number: int | None) -> TranscriptPage:
    """Read one page, which has the entries that start within its share of the file.

    With no `number` it reads the last two pages as one, since the last alone may be nearly empty.
    """
    size = reader.size
    page_count = max(1, -(-size // PAGE_BYTES))
    shown = page_count if number is None else min(max(number, 1), page_count)
    reader.position = (max(0, shown - 2) if number is None else shown - 1) * PAGE_BYTES
    return TranscriptPage(list(_read_blocks(reader, shown * PAGE_BYTES)), shown, page_count)


def stream_as_text(reader: TranscriptReader) -> Iterator[str]:
    while entries := list(reader.read(PAGE_BYTES)):
        yield "".join(map(_format_entry, entries))


def _format_entry(entry: TranscriptEntry) -> str:
    label = f"{entry.kind} {entry.tool or ''}".strip()
    return entry.text if entry.kind in OUTPUT_KINDS else f"\n[{label}]\n{entry.text}\n"


def _read_blocks(reader: TranscriptReader, end: int) -> list[Block]:
    blocks: list[Block] = []
    for entry in reader.read():
        if reader.entry_at >= end:
            break
        text = entry.text[:_MAX_BLOCK_CHARS]
        block = Block(reader.entry_at, entry.kind, text, entry.tool, omitted_chars=len(entry.text) - len(text))
        unanswered = (
            earlier
            for earlier in blocks
            if earlier.kind == "tool_call" and earlier.tool == entry.tool and not earlier.result
        )
        if entry.kind in OUTPUT_KINDS and blocks and blocks[-1].kind == entry.kind:
            blocks[-1].text += text
            blocks[-1].omitted_chars += block.omitted_chars
        elif entry.kind in ("tool_result", "tool_error") and (call := next(unanswered, None)):
            call.result = block
        else:
            blocks.append(block)
    return blocks
