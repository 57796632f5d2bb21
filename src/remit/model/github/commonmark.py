"""Parses Markdown as GitHub does, within limits that keep a hostile text from taking seconds."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MOST_LINES = 3_000
_MOST_BRACKETS = 2_000
"""Outside blocks of code. The parser searches from each `[` and `<` for what closes it."""
_MOST_CELLS = 20_000
"""A table's short rows are filled with empty cells, so a few lines can make millions."""
_MOST_LEVELS = 20
"""The parser drops text that is nested deeper."""


def parse_blocks(markdown: str) -> list["Token"]:
    """Return the tokens of the blocks alone. Unless the text `is_small`, tables are read as paragraphs."""
    return _make_parser(has_tables=is_small(markdown), has_spans=False).parse(markdown)


def parse_if_simple(markdown: str) -> list["Token"] | None:
    """Return all the tokens, or None if the text is past a limit. The caller must then assume the worst of it."""
    if not is_small(markdown):
        return None
    blocks = parse_blocks(markdown)
    brackets = sum(block.content.count("[") + block.content.count("<") for block in blocks if block.type == "inline")
    if brackets > _MOST_BRACKETS or any(block.level >= _MOST_LEVELS - 1 for block in blocks):
        return None
    return _make_parser(has_tables=True, has_spans=True).parse(markdown)


def list_leaves(tokens: list["Token"]) -> Iterator["Token"]:
    """Yield the tokens, with the spans of a paragraph or a cell in its place."""
    return (leaf for token in tokens for leaf in token.children or [token])


def render_html(tokens: list["Token"]) -> str:
    parser = _make_parser(has_tables=True, has_spans=True)
    return str(parser.renderer.render(tokens, parser.options, {}))


def is_small(markdown: str) -> bool:
    """Whether the text is within the limits of lines and of tables' cells."""
    lines = markdown.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    cells = width = 0
    for line in lines:  # a table ends at a blank line, and is no wider than its widest row
        width = max(width, line.count("|")) if line.strip(" \t") else 0
        cells += width
    return len(lines) <= _MOST_LINES and cells <= _MOST_CELLS


@cache
def _make_parser(*, has_tables: bool, has_spans: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt  # slow to import, and most commands need none

    parser = MarkdownIt("commonmark", {"maxNesting": _MOST_LEVELS}).enable(["table"] * has_tables)
    return parser if has_spans else parser.disable("inline")
