"""YAML or JSON as plain maps, lists and text that remember their lines.

Built from the parser's events, so that `NO`, `9:00` and `1.10` stay text and the limits bite early.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from remit.manifest.errors import FileFault
from remit.model.limits import MANIFEST_DEPTH, MANIFEST_VALUES

_NULLS = {"", "~", "null", "Null", "NULL"}
_NEEDS_QUOTES = re.compile(r":\s+[*@`%!&]|:\s.*:(\s|$)|:\s+[\[{\"'].*[]}\"']\s*[^\s,#]")
_HARD_SPACE = re.compile(rb'^[ -]*+(?:"?[\w.-]+"?: *)?\xc2\xa0', re.MULTILINE)
_QUOTE_IT = "If this is meant as text, quote it."
_TOO_MANY = f"more than {MANIFEST_VALUES:,} values. Split the manifest."


class LinedMap(dict[str, Any]):
    def __init__(self) -> None:
        super().__init__()
        self.lines: dict[str | int, int] = {}


class LinedList(list[Any]):
    def __init__(self) -> None:
        super().__init__()
        self.lines: dict[str | int, int] = {}


def parse_document(content: bytes, filename: str, advance: Callable[[int, int], None] | None = None) -> Any:
    """`advance` is told how many lines have been read, and of how many."""
    if line := line_past_the_most_values(content):
        raise FileFault(filename, line, _TOO_MANY)
    try:
        stream = YAML(typ="safe", pure=True).parse(content)
        return _Builder(_watched(stream, content.count(b"\n") + 1, advance) if advance else stream, filename).document()
    except ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        raise FileFault(filename, line, f"this is not plain UTF-8 text ({error.reason}). Save it as UTF-8.") from error
    except MarkedYAMLError as error:
        raise hard_space_in(content, filename) or _syntax_fault(error, content, filename) from error
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        raise FileFault(filename, None, f"this is not YAML or JSON: {error}") from error


def hard_space_in(content: bytes, filename: str) -> FileFault | None:
    """Text from a web page has them. Where YAML needs a blank, one causes faults that seem to make no sense."""
    if b"\xc2\xa0" not in content or not (found := _HARD_SPACE.search(content)):
        return None
    line = content.count(b"\n", 0, found.end()) + 1
    return FileFault(filename, line, "there is a no-break space here, which is not a blank. Type a space in its place.")


def _watched(stream: Iterator[Any], lines: int, advance: Callable[[int, int], None]) -> Iterator[Any]:
    for number, event in enumerate(stream, 1):
        if number % 1000 == 0:
            advance(event.start_mark.line, lines)
        yield event


def _syntax_fault(error: MarkedYAMLError, content: bytes, filename: str) -> FileFault:
    lines = content.splitlines()
    # Something left open is only noticed at the end of the file, but is mended where it began.
    unclosed = error.context_mark and ("end of stream" in error.problem or "stream end" in error.problem)
    index = (error.context_mark if unclosed else error.problem_mark).line
    line = lines[index][:500].decode(errors="replace") if index < len(lines) else ""
    hint = _QUOTE_IT if _NEEDS_QUOTES.search(line) else ""
    if "\t" in line[: len(line) - len(line.lstrip())]:
        hint = "Indent with spaces, not tabs."
    if line.lstrip().startswith("```"):
        hint = "Remove the ``` lines, which are Markdown."
    if any(each.lstrip().startswith((b"//", b"/*")) for each in (*lines[:1], *lines[max(0, index - 1) : index + 1])):
        hint = "A comment starts with #, not with // or /*."
    return FileFault(filename, index + 1, f"{', '.join(filter(None, (error.context, error.problem)))}. {hint}".strip())


class _Builder:
    def __init__(self, stream: Iterator[Any], filename: str) -> None:
        self._stream = stream
        self._filename = filename
        self._anchors: dict[str, Any] = {}
        self._values = 0

    def document(self) -> Any:
        value = None
        for event in self._stream:
            if isinstance(event, events.DocumentStartEvent):
                following = self._value(next(self._stream), 1)
                if value is not None and following is not None:
                    raise self._fault(event, "a second document starts here. Keep all tasks in one.")
                value = following if value is None else value
        return value

    def _value(self, event: Any, depth: int) -> Any:
        self._count(event, 1)
        if depth > MANIFEST_DEPTH:
            raise self._fault(event, f"nested more than {MANIFEST_DEPTH} deep.")
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._fault(event, f"YAML reads *{event.anchor[:40]} as an alias. {_QUOTE_IT}")
            return self._anchors[event.anchor]
        if event.ctag is not None and not str(event.tag).endswith(":str"):
            raise self._fault(event, f"YAML reads a leading ! as a tag. {_QUOTE_IT}")
        value: Any
        if isinstance(event, events.ScalarEvent):
            value = self._text(event)
        elif isinstance(event, events.SequenceStartEvent):
            value = self._list(depth)
        else:
            value = self._map(depth)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _text(self, event: Any) -> str | None:
        if not event.style and event.value in _NULLS:
            return None
        try:
            # JSON spells a character beyond the first plane as two escapes.
            return str(event.value).encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            raise self._fault(event, "a \\u escape here is only half of a character.") from None

    def _list(self, depth: int) -> LinedList:
        items = LinedList()
        while not isinstance(event := next(self._stream), events.SequenceEndEvent):
            items.lines[len(items)] = event.start_mark.line + 1
            items.append(self._value(event, depth + 1))
        return items

    def _map(self, depth: int) -> LinedMap:
        entries, merged = LinedMap(), []
        while not isinstance(event := next(self._stream), events.MappingEndEvent):
            key = self._value(event, depth + 1)
            if not isinstance(key, str):
                raise self._fault(event, f"a key must be text. {_QUOTE_IT}")
            value = self._value(next(self._stream), depth + 1)
            if key == "<<":
                merged += [(event, each) for each in (value if isinstance(value, list) else [value])]
            elif key in entries:
                raise self._fault(event, f"{key[:80]!r} is given twice; the first is on line {entries.lines[key]}.")
            else:
                entries[key], entries.lines[key] = value, event.start_mark.line + 1
        for event, other in merged:
            if not isinstance(other, LinedMap):
                raise self._fault(event, "<< can only merge maps.")
            self._count(event, len(other) + 1)
            for key in other:
                if key not in entries:
                    entries[key], entries.lines[key] = other[key], other.lines[key]
        return entries

    def _count(self, event: Any, values: int) -> None:
        self._values += values
        if self._values > MANIFEST_VALUES:
            raise self._fault(event, _TOO_MANY)

    def _fault(self, event: Any, message: str) -> FileFault:
        return FileFault(self._filename, event.start_mark.line + 1, message)


def line_past_the_most_values(content: bytes) -> int | None:
    """None if there are few enough, or if some other fault comes first, which is left for the reader to name."""
    if len(content) <= MANIFEST_VALUES:
        return None
    import yaml  # type: ignore[import-untyped]

    if not yaml.__with_libyaml__:
        return None
    # JSON spells some characters as two \u escapes, which libyaml refuses. \_ is an escape too.
    loader, values, depth = yaml.CBaseLoader(content.replace(b"\\u", b"\\_")), 0, 0
    with suppress(yaml.YAMLError):
        for event in iter(loader.get_event, None):
            if isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            elif isinstance(event, yaml.NodeEvent):
                values, depth = values + 1, depth + isinstance(event, yaml.CollectionStartEvent)
                if values > MANIFEST_VALUES:
                    return int(event.start_mark.line) + 1
                if depth > MANIFEST_DEPTH:
                    break
    return None
