"""Reads an agent's Markdown as a flat list of styled spans, which can be cut anywhere and still be rendered whole."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from markdown_it.tree import SyntaxTreeNode

from remit.model.text.markdown import is_nested_too_deep, parse_markdown

_STYLES = ("strong", "em", "s")
_LONGEST_LINK = 500
_WIDEST_COLUMN = 40
_LOOKS_LIKE_AN_ADDRESS = re.compile(r"\w+://|www\.", re.IGNORECASE)


@dataclass(frozen=True)
class Span:
    """A stretch of text of one kind and style."""

    text: str
    kind: Literal["text", "code", "block", "layout"] = "text"
    """A `block` is whole lines of code. `layout` is line ends and the like, which are written as they are."""
    styles: tuple[str, ...] = ()
    """Any of `strong`, `em` and `s`, which is struck through."""
    href: str | None = None


@dataclass(frozen=True)
class Layout:
    """How a service writes the structure of a text."""

    bullet: str = "• "
    quote: str = "> "
    heading_levels: int = 0
    """How many levels of heading it has. A deeper heading is made bold."""
    has_tables: bool = False
    """Whether it has Markdown's tables. If not, a table is a block with its columns in line."""


def read_markdown(text: str, layout: Layout) -> list[Span]:
    if is_nested_too_deep(tokens := parse_markdown(text)):
        return [Span(text)]
    return list(_read_blocks(SyntaxTreeNode(tokens).children, layout, ""))


def _read_blocks(nodes: Sequence[SyntaxTreeNode], layout: Layout, margin: str, gap: int = 2) -> Iterator[Span]:
    """Yield blocks with `gap` line ends between them. Each line but the first starts with `margin`."""
    for index, node in enumerate(nodes):
        if index:
            yield Span(f"\n{margin.rstrip()}" * (gap - 1) + f"\n{margin}", "layout")
        yield from _read_block(node, layout, margin)


def _read_block(node: SyntaxTreeNode, layout: Layout, margin: str) -> Iterator[Span]:
    match node.type:
        case "heading" if (level := int(node.tag[1])) <= layout.heading_levels:
            yield Span("#" * level + " ", "layout")
            yield from _read_line(node, margin)
        case "heading":
            yield from _read_line(node, margin, ("strong",))
        case "paragraph":
            yield from _read_line(node, margin)
        case "bullet_list" | "ordered_list":
            for index, item in enumerate(node.children):
                marker = f"{int(node.attrs.get('start', 1)) + index}. " if item.info else layout.bullet
                yield Span((f"\n{margin}" if index else "") + marker, "layout")
                yield from _read_blocks(item.children, layout, margin + " " * len(marker), gap=1)
        case "blockquote":
            yield Span(layout.quote, "layout")
            yield from _read_blocks(node.children, layout, margin + layout.quote)
        case "table":
            rows = [[_read_line(cell, "") for cell in row.children] for part in node.children for row in part.children]
            yield from _write_table(rows) if layout.has_tables and not margin else [_align_table(rows)]
        case "hr":
            yield Span("―" * 8)
        case _:
            yield Span(node.content.removesuffix("\n"), "block")


def _read_line(node: SyntaxTreeNode, margin: str, styles: tuple[str, ...] = ()) -> list[Span]:
    """Read the text of a paragraph, heading or cell. Neighbours of one style are joined, to be escaped as one."""
    runs = groupby(_read_inline(node, margin, styles), lambda span: replace(span, text=""))
    return [replace(style, text=text) for style, run in runs if (text := "".join(span.text for span in run))]


def _read_inline(parent: SyntaxTreeNode, margin: str, styles: tuple[str, ...]) -> Iterator[Span]:
    for node in parent.children:
        if node.type in ("softbreak", "hardbreak"):
            yield Span(f"\n{margin}", "layout")
        elif node.type == "code_inline":
            yield Span(node.content, "code")
        elif node.type == "link":
            yield _read_link(node, styles)
        elif node.children:
            yield from _read_inline(node, margin, tuple(name for name in _STYLES if name in (*styles, node.type)))
        else:
            yield Span(node.content, styles=styles)


def _read_link(node: SyntaxTreeNode, styles: tuple[str, ...]) -> Span:
    """Read a link. One whose label could pass for another address is written out."""
    href, label = str(node.attrs["href"]), " ".join("".join(span.text for span in _read_inline(node, "", ())).split())
    if not label or label == href.removeprefix("mailto:"):
        return Span(label or href, styles=styles)
    if len(href) > _LONGEST_LINK or _LOOKS_LIKE_AN_ADDRESS.search(label):
        return Span(f"{label} ({href})", styles=styles)
    return Span(label, styles=styles, href=href)


def _write_table(rows: list[list[list[Span]]]) -> Iterator[Span]:
    for index, row in enumerate(rows):
        yield Span("\n|" if index else "|", "layout")
        for cell in row:
            yield Span(" ", "layout")
            # A bar ends a cell even in code, where it cannot be escaped as it is in text.
            yield from (replace(span, kind="text") if "|" in span.text else span for span in cell)
            yield Span(" |", "layout")
        if not index:
            yield Span("\n|" + " --- |" * len(row), "layout")


def _align_table(rows: list[list[list[Span]]]) -> Span:
    cells = [["".join(map(spell_out_link, cell)) for cell in row] for row in rows]
    widths = [min(max(map(_measure, column)), _WIDEST_COLUMN) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = (
        "  ".join(cell + " " * (width - _measure(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    )
    return Span("\n".join(lines), "block")


def _measure(text: str) -> int:
    """Return how many columns a text takes in a font of fixed width."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def spell_out_link(span: Span) -> str:
    return f"{span.text} ({span.href})" if span.href else span.text
