"""Prepares a run's transcript for the web: as pages of blocks to show, or as plain text to download."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from remit.model.limits import KIB
from remit.runfiles.transcript import (
    COMMAND_STOPPED,
    OUTPUT_KINDS,
    PAUSE_NOTE,
    RESULT_KINDS,
    TranscriptEntry,
    TranscriptReader,
    drop_replaced_output,
)

PAGE_BYTES = 128 * KIB
_GIST_CHARS = 140
_STOPPED_CHARS = 2_000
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
    printed: str = ""
    """What a call's command has printed, until it has a result."""
    pauses: bool = False

    @property
    def output_in_view(self) -> str:
        """A command's output that shows with its call closed: all while it runs, and the end if it was stopped."""
        if self.result:
            return self.result.text[-_STOPPED_CHARS:] if self.result.text.endswith(COMMAND_STOPPED) else ""
        return self.printed

    @property
    def gist(self) -> str:
        """The start of the text, or of the command if this is a call that runs one."""
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            if self.kind == "tool_call" and isinstance(command := json.loads(self.text)["command"], str):
                return command[:_GIST_CHARS]
        return self.text[:_GIST_CHARS]


@dataclass(frozen=True)
class TranscriptPage:
    blocks: list[Block]
    number: int
    page_count: int
    first_number: int
    """The number of the first of the pages that were read as one."""

    @property
    def pause_note(self) -> str | None:
        """Why nothing follows this page for now, if that is so."""
        return PAUSE_NOTE if self.number == self.page_count and self.blocks and self.blocks[-1].pauses else None


def read_transcript_page(reader: TranscriptReader, number: int | None) -> TranscriptPage:
    """Read one page, which has the entries that start within its share of the file.

    With no `number` it reads the last two pages as one, since the last alone may be nearly empty.
    """
    size = reader.size
    page_count = max(1, -(-size // PAGE_BYTES))
    shown = page_count if number is None else min(max(number, 1), page_count)
    first = max(1, shown - 1) if number is None else shown
    reader.position = (first - 1) * PAGE_BYTES
    return TranscriptPage(_read_blocks(reader, shown * PAGE_BYTES), shown, page_count, first)


def stream_as_text(reader: TranscriptReader) -> Iterator[str]:
    texts, size = list[str](), 0
    for entry in drop_replaced_output(_read_all(reader)):
        texts.append(_format_entry(entry))
        if (size := size + len(texts[-1])) >= PAGE_BYTES:
            yield "".join(texts)
            texts, size = [], 0
    yield "".join(texts)


def _read_all(reader: TranscriptReader) -> Iterator[TranscriptEntry]:
    # A page at a time, so that nothing is held open while a slow download waits.
    while entries := list(reader.read(PAGE_BYTES)):
        yield from entries


def _format_entry(entry: TranscriptEntry) -> str:
    label = f"{entry.kind} {entry.tool or ''}".strip()
    return entry.text if entry.kind in OUTPUT_KINDS else f"\n[{label}]\n{entry.text}\n"


def _read_blocks(reader: TranscriptReader, end: int) -> list[Block]:
    blocks: list[Block] = []
    open_calls: dict[str | None, list[Block]] = {}
    for entry in reader.read():
        if reader.entry_at >= end:
            break
        text = entry.text[:_MAX_BLOCK_CHARS]
        block = Block(reader.entry_at, entry.kind, text, entry.tool, omitted_chars=len(entry.text) - len(text))
        unanswered = open_calls.setdefault(entry.tool, [])
        if entry.kind in OUTPUT_KINDS and blocks and blocks[-1].kind == entry.kind:
            blocks[-1].text += text
            blocks[-1].omitted_chars += block.omitted_chars
        elif entry.kind in RESULT_KINDS and unanswered:
            unanswered.pop(0).result = block
        elif entry.kind == "tool_output":
            if not unanswered:  # the call is on an earlier page
                blocks.append(Block(block.offset, "tool_call", "", entry.tool))
                unanswered.append(blocks[-1])
            unanswered[-1].printed += entry.text[-_MAX_BLOCK_CHARS:]
        else:
            blocks.append(block)
            if entry.kind == "tool_call":
                unanswered.append(block)
        blocks[-1].pauses = entry.pauses
    return blocks
