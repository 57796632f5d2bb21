"""Sets keys in the text of a YAML or JSON document, and leaves every other character as it is.

Loading a document and dumping it again would change its indents, quotes and line ends. So the parser only says where
each entry lies, and the new text is spliced in.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, events

from remit.model.errors import BadInput

_PLAIN_TEXT = re.compile(r"(?:[A-Za-z_/.]|~/)[A-Za-z0-9_./*@+-]*|[0-9]+[A-Za-z]*")
_RESERVED_WORDS = ("null", "true", "false", "yes", "no", "on", "off", "y", "n", ".inf", ".nan")
_LINE_WIDTH = 100


@dataclass
class _TextNode:
    """A value of the document, with the offsets at which its text starts and ends."""

    event: Any
    start: int
    end: int
    children: list["_TextNode"] = field(default_factory=list)
    """A list's items, or a map's keys and values in turn."""

    @property
    def is_map(self) -> bool:
        return isinstance(self.event, events.MappingStartEvent)

    @property
    def entries(self) -> dict[str, tuple["_TextNode", "_TextNode"]]:
        """The keys and values that are written in this map itself, without those that `<<` merges into it."""
        pairs = zip(self.children[::2], self.children[1::2], strict=True) if self.is_map else ()
        return {getattr(key.event, "value", ""): (key, value) for key, value in pairs}

    def list_scalars(self) -> list["_TextNode"]:
        if isinstance(self.event, events.ScalarEvent):
            return [self]
        return [scalar for child in self.children for scalar in child.list_scalars()]


def set_keys(text: str, path: Sequence[str], values: Mapping[str, Any], *, superseded: str | None = None) -> str:
    """Return the document with `values` set in the map at `path`. A map among them is merged into the one written.

    If keys are added to a map that has the key `superseded`, they take its place. Raises BadInput if `path` leads
    through an alias or a merge before its last step.
    """
    node = _parse_nodes(text)
    for step in path:
        if step not in node.entries:
            raise BadInput(f"{step} is not written out there, but comes from an alias")
        node = node.entries[step][1]
    editor = _DocumentEditor(text, superseded)
    if node.is_map:
        editor.edit_map(node, values)
    else:
        editor.extend_alias(node, values)
    return editor.get_result()


def _parse_nodes(text: str) -> _TextNode:
    def read(event: Any) -> _TextNode:
        node = _TextNode(event, event.start_mark.index, event.end_mark.index)
        if isinstance(event, events.CollectionStartEvent):
            while not isinstance(inner := next(stream), events.CollectionEndEvent):
                node.children.append(read(inner))
            # The end of a block is only noticed at the next key, after any comments.
            node.end = inner.end_mark.index if event.flow_style else node.children[-1].end
        return node

    stream: Iterator[Any] = iter(YAML(typ="safe", pure=True).parse(text))
    documents = (read(next(stream)) for event in stream if isinstance(event, events.DocumentStartEvent))
    return next(document for document in documents if document.is_map)


def _fits_literal_block(value: Any) -> bool:
    """Whether a value is text that a `|` block, with no other indicator, gives back exactly."""
    return isinstance(value, str) and value == f"{value.strip()}\n" and value.replace("\n", "").isprintable()


class _DocumentEditor:
    """Collects replacements for spans of one document's text, written in that document's own style."""

    def __init__(self, text: str, superseded: str | None) -> None:
        self._text = text
        self._superseded = superseded
        self._edits: list[tuple[int, int, str]] = []
        self._line_end = match[0] if (match := re.search(r"\r\n?|\n", text)) else "\n"
        self._indent_step = match[1] if (match := re.search(r"[\r\n]([ \t]+)[^\s#]", text)) else "  "
        self._quotes_all = bool(re.match(r'(?:\s|#.*)*+\{\s*"', text))

    def get_result(self) -> str:
        text = self._text
        for start, end, replacement in sorted(self._edits, key=lambda edit: edit[:2])[::-1]:
            text = text[:start] + replacement.replace("\n", self._line_end) + text[end:]
        return text

    def edit_map(self, node: _TextNode, values: Mapping[str, Any]) -> None:
        entries = node.entries
        added = {key: value for key, value in self._list_new_entries(values) if key not in entries}
        for key, value in values.items():
            if key not in entries:
                continue
            if key == self._superseded and added:
                self._replace_entry(node, key, added)
                added = {}
            elif isinstance(value, Mapping) and entries[key][1].is_map:
                self.edit_map(entries[key][1], value)
            else:
                self._replace_entry(node, key, {key: value})
        if added:
            self._add_entries(node, added)

    def extend_alias(self, node: _TextNode, values: Mapping[str, Any]) -> None:
        """Put a map in place of an alias, which merges that alias, or in place of an empty value."""
        alias = [f"<<: {self._text[node.start : node.end]}"] if isinstance(node.event, events.AliasEvent) else []
        entries = [*alias, *(self._format_flow_entry(key, value, None) for key, value in values.items())]
        space = " " if node.start == node.end else ""
        self._edits.append((node.start, node.end, space + "{" + ", ".join(entries) + "}"))

    def _replace_entry(self, node: _TextNode, name: str, values: Mapping[str, Any]) -> None:
        """Write `values` in place of one entry. Comments within that entry move to the lines above."""
        key, value = node.entries[name]
        end = len(self._text[: value.end].rstrip())  # a block of text takes in its line end
        if name not in values and not node.event.flow_style:
            end = self._find_line_end(end)  # a comment there was not about the keys that take its place
        indent = self._get_indent(key) or " " * key.event.start_mark.column
        comments = "".join(f"{comment}\n{indent}" for comment in self._list_comments(key, value, end))
        anchor = value.event.anchor if not isinstance(value.event, events.AliasEvent) else None
        if anchor and re.search(rf"\*{re.escape(anchor)}(?![\w-])", self._text):
            raise BadInput(f"other parts of it use its {name}, as *{anchor}")
        self._edits.append((key.start, end, comments + self._format_entries(node, key, values)))

    def _add_entries(self, node: _TextNode, values: Mapping[str, Any]) -> None:
        if not node.children:
            self._edits.append((node.end - 1, node.end - 1, self._format_entries(node, None, values)))
            return
        key, value = node.children[-2:]
        new, indent = self._format_entries(node, key, values), self._get_indent(key)
        last_text = self._text[value.start : value.end]
        if node.event.flow_style:
            self._edits.append((value.end, value.end, (", " if indent is None else f",\n{indent}") + new))
        elif re.match(r"[|>]\d?\+", last_text) or (value.end == len(self._text) and re.match("[|>]", last_text)):
            # A line after this block of text could change how it ends.
            self._edits.append((key.start, key.start, f"{new}\n{indent}"))
        else:
            end = self._find_line_end(len(self._text[: value.end].rstrip()))
            self._edits.append((end, end, f"\n{indent}{new}"))

    def _format_entries(self, node: _TextNode, sibling: _TextNode | None, values: Mapping[str, Any]) -> str:
        """Format entries for a map, laid out as the key `sibling` is."""
        indent = self._get_indent(sibling) if sibling else None
        if not node.event.flow_style:
            return f"\n{indent}".join(self._format_block_entry(*entry, indent or "") for entry in values.items())
        separator = ", " if indent is None else f",\n{indent}"
        return separator.join(self._format_flow_entry(key, value, indent) for key, value in values.items())

    def _format_block_entry(self, key: str, value: Any, indent: str) -> str:
        inner = indent + self._indent_step
        if isinstance(value, Mapping):
            lines = [self._format_block_entry(*entry, inner) for entry in self._list_new_entries(value)]
        elif _fits_literal_block(value):
            return "\n".join([f"{key}: |", *(line and inner + line for line in value.splitlines())])
        elif len(indent + (line := self._format_flow_entry(key, value, None))) > _LINE_WIDTH and type(value) is list:
            lines = [f"- {self._format_scalar(item)}" for item in value]
        else:
            return line
        return f"\n{inner}".join([f"{key}:", *lines])

    def _format_flow_entry(self, key: str, value: Any, indent: str | None) -> str:
        """Format an entry with brackets: on one line if `indent` is None, and otherwise on as many as suit it."""
        label = f"{self._format_scalar(key)}: "
        inner = None if indent is None else indent + self._indent_step
        if isinstance(value, Mapping):
            (left, right), items = (
                "{}",
                [self._format_flow_entry(*each, inner) for each in self._list_new_entries(value)],
            )
        elif isinstance(value, list):
            (left, right), items = "[]", list(map(self._format_scalar, value))
        else:
            return label + self._format_scalar(value)
        line = label + left + ", ".join(items) + right
        if indent is None or (isinstance(value, list) and len(indent + line) <= _LINE_WIDTH):
            return line
        return f"{label}{left}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{right}"

    def _list_new_entries(self, values: Mapping[str, Any]) -> list[tuple[str, Any]]:
        """List the entries to write where a map lacks them. The superseded key is among them only if it is alone."""
        return [(key, value) for key, value in values.items() if key != self._superseded or len(values) == 1]

    def _format_scalar(self, value: Any) -> str:
        if not isinstance(value, str):
            return json.dumps(value)
        if not self._quotes_all and _PLAIN_TEXT.fullmatch(value) and value.lower() not in _RESERVED_WORDS:
            return value
        quoted = json.dumps(value, ensure_ascii=False)
        return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in quoted)

    def _list_comments(self, key: _TextNode, value: _TextNode, end: int) -> list[str]:
        """List the comments from a key to `end`. They lie in the gaps between scalars."""
        scalars = value.list_scalars()
        starts, ends = [key.end, *(node.end for node in scalars)], [*(node.start for node in scalars), end]
        gaps = (self._text[start:stop] for start, stop in zip(starts, ends, strict=True))
        return [comment for gap in gaps for comment in re.findall(r"#[^\r\n]*", gap)]

    def _get_indent(self, key: _TextNode) -> str | None:
        """Return the blanks before a key, or None if it does not start its line."""
        before = self._text[key.start - key.event.start_mark.column : key.start]
        return None if before.strip() else before

    def _find_line_end(self, offset: int) -> int:
        match = re.compile(r"[\r\n]").search(self._text, offset)
        return match.start() if match else len(self._text)
