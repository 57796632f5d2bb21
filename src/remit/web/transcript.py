"""One page of a transcript, in the blocks that it is shown as."""

from collections.abc import Iterator
from dataclasses import dataclass

from remit.model.limits import KIB
from remit.runfiles.transcript import OUTPUT_KINDS, TranscriptEntry, TranscriptReader

PAGE_BYTES = 128 * KIB
_BLOCK_CHARS = 2 * PAGE_BYTES
"""One entry can be megabytes. The download has all of it."""


@dataclass
class Block:
    at: int
    kind: str
    text: str
    tool: str | None = None
    result: "Block | None" = None
    left_out: int = 0


@dataclass(frozen=True)
class Sheet:
    blocks: list[Block]
    number: int
    pages: int


def sheet_of(reader: TranscriptReader, number: int | None) -> Sheet:
    """A page has the entries that start within its share of the file. Given None, the end, and never a sliver."""
    size = reader.size
    pages = max(1, -(-size // PAGE_BYTES))
    shown = pages if number is None else min(max(number, 1), pages)
    reader.position = (max(0, shown - 2) if number is None else shown - 1) * PAGE_BYTES
    return Sheet(list(_blocks(reader, shown * PAGE_BYTES)), shown, pages)


def as_text(reader: TranscriptReader) -> Iterator[str]:
    while entries := list(reader.read(PAGE_BYTES)):
        yield "".join(map(_as_text, entries))


def _as_text(entry: TranscriptEntry) -> str:
    label = f"{entry.kind} {entry.tool or ''}".strip()
    return entry.text if entry.kind in OUTPUT_KINDS else f"\n[{label}]\n{entry.text}\n"


def _blocks(reader: TranscriptReader, end: int) -> list[Block]:
    blocks: list[Block] = []
    for entry in reader.read():
        if reader.entry_at >= end:
            break
        text = entry.text[:_BLOCK_CHARS]
        block = Block(reader.entry_at, entry.kind, text, entry.tool, left_out=len(entry.text) - len(text))
        unanswered = (
            each for each in blocks if each.kind == "tool_call" and each.tool == entry.tool and not each.result
        )
        if entry.kind in OUTPUT_KINDS and blocks and blocks[-1].kind == entry.kind:
            blocks[-1].text += text
            blocks[-1].left_out += block.left_out
        elif entry.kind in ("tool_result", "tool_error") and (call := next(unanswered, None)):
            call.result = block
        else:
            blocks.append(block)
    return blocks
