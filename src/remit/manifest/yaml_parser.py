"""Parses YAML or JSON into maps, lists and text, with the line number of each entry.

The values are built from the parser's events, so that `NO`, `9:00` and `1.10` stay text, and so that the limits on size
and depth apply before a huge document is built.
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
_NO_BREAK_SPACE = re.compile(rb'^[ -]*+(?:"?[\w.-]+"?: *)?\xc2\xa0', re.MULTILINE)
_QUOTE_HINT = "If this is meant as text, quote it."
_TOO_MANY_VALUES = f"more than {MANIFEST_VALUES:,} values. Split the manifest."


class LinedMap(dict[str, Any]):
    """A dict whose `lines` has the line number of each key."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: dict[str | int, int] = {}


class LinedList(list[Any]):
    """A list whose `lines` has the line number of each index."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: dict[str | int, int] = {}


def parse_document(content: bytes, filename: str, progress: Callable[[int, int], None] | None = None) -> Any:
    """Parse a file's bytes, or raise FileFault. `progress` is given the number of lines read, and the total."""
    if line := find_line_over_value_limit(content):
        raise FileFault(filename, line, _TOO_MANY_VALUES)
    try:
        stream = YAML(typ="safe", pure=True).parse(content)
        return _DocumentBuilder(
            _report_progress(stream, content.count(b"\n") + 1, progress) if progress else stream, filename
        ).build()
    except ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        raise FileFault(filename, line, f"this is not plain UTF-8 text ({error.reason}). Save it as UTF-8.") from error
    except MarkedYAMLError as error:
        raise find_no_break_space(content, filename) or _explain_syntax_error(error, content, filename) from error
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        raise FileFault(filename, None, f"this is not YAML or JSON: {error}") from error


def find_line_over_value_limit(content: bytes) -> int | None:
    """Return the line at which a document exceeds the limit on values, counting quickly with libyaml.

    Returns None if it is within the limit, if libyaml is missing, or if another fault comes first. The full parse then
    reports whatever is wrong.
    """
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


def _report_progress(stream: Iterator[Any], lines: int, progress: Callable[[int, int], None]) -> Iterator[Any]:
    for number, event in enumerate(stream, 1):
        if number % 1000 == 0:
            progress(event.start_mark.line, lines)
        yield event


class _DocumentBuilder:
    """Builds one document from a stream of parser events, with its aliases and `<<` merges resolved."""

    def __init__(self, stream: Iterator[Any], filename: str) -> None:
        self._stream = stream
        self._filename = filename
        self._anchors: dict[str, Any] = {}
        self._value_count = 0

    def build(self) -> Any:
        value = None
        for event in self._stream:
            if isinstance(event, events.DocumentStartEvent):
                document = self._read_value(next(self._stream), 1)
                if value is not None and document is not None:
                    raise self._make_fault(event, "a second document starts here. Keep all tasks in one.")
                value = document if value is None else value
        return value

    def _read_value(self, event: Any, depth: int) -> Any:
        self._count_values(event, 1)
        if depth > MANIFEST_DEPTH:
            raise self._make_fault(event, f"nested more than {MANIFEST_DEPTH} deep.")
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._make_fault(event, f"YAML reads *{event.anchor[:40]} as an alias. {_QUOTE_HINT}")
            return self._anchors[event.anchor]
        if event.ctag is not None and not str(event.tag).endswith(":str"):
            raise self._make_fault(event, f"YAML reads a leading ! as a tag. {_QUOTE_HINT}")
        value: Any
        if isinstance(event, events.ScalarEvent):
            value = self._read_text(event)
        elif isinstance(event, events.SequenceStartEvent):
            value = self._read_list(depth)
        else:
            value = self._read_map(depth)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _read_text(self, event: Any) -> str | None:
        if not event.style and event.value in _NULLS:
            return None
        try:
            # JSON spells a character beyond the first plane as two escapes.
            return str(event.value).encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            raise self._make_fault(event, "a \\u escape here is only half of a character.") from None

    def _read_list(self, depth: int) -> LinedList:
        items = LinedList()
        while not isinstance(event := next(self._stream), events.SequenceEndEvent):
            items.lines[len(items)] = event.start_mark.line + 1
            items.append(self._read_value(event, depth + 1))
        return items

    def _read_map(self, depth: int) -> LinedMap:
        entries, merged = LinedMap(), []
        while not isinstance(event := next(self._stream), events.MappingEndEvent):
            key = self._read_value(event, depth + 1)
            if not isinstance(key, str):
                raise self._make_fault(event, f"a key must be text. {_QUOTE_HINT}")
            value = self._read_value(next(self._stream), depth + 1)
            if key == "<<":
                merged += [(event, source) for source in (value if isinstance(value, list) else [value])]
            elif key in entries:
                raise self._make_fault(
                    event, f"{key[:80]!r} is given twice; the first is on line {entries.lines[key]}."
                )
            else:
                entries[key], entries.lines[key] = value, event.start_mark.line + 1
        for event, source in merged:
            if not isinstance(source, LinedMap):
                raise self._make_fault(event, "<< can only merge maps.")
            self._count_values(event, len(source) + 1)
            for key in source:
                if key not in entries:
                    entries[key], entries.lines[key] = source[key], source.lines[key]
        return entries

    def _count_values(self, event: Any, values: int) -> None:
        self._value_count += values
        if self._value_count > MANIFEST_VALUES:
            raise self._make_fault(event, _TOO_MANY_VALUES)

    def _make_fault(self, event: Any, message: str) -> FileFault:
        return FileFault(self._filename, event.start_mark.line + 1, message)


def find_no_break_space(content: bytes, filename: str) -> FileFault | None:
    """Return a fault for the first no-break space that stands where YAML needs a blank, if there is one.

    Text that is copied from a web page has them, and they cause other faults that seem to make no sense.
    """
    if b"\xc2\xa0" not in content or not (match := _NO_BREAK_SPACE.search(content)):
        return None
    line = content.count(b"\n", 0, match.end()) + 1
    return FileFault(filename, line, "there is a no-break space here, which is not a blank. Type a space in its place.")


def _explain_syntax_error(error: MarkedYAMLError, content: bytes, filename: str) -> FileFault:
    lines = content.splitlines()
    # Something left open is only noticed at the end of the file, but is mended where it began.
    is_unclosed = error.context_mark and ("end of stream" in error.problem or "stream end" in error.problem)
    index = (error.context_mark if is_unclosed else error.problem_mark).line
    line = lines[index][:500].decode(errors="replace") if index < len(lines) else ""
    hint = _QUOTE_HINT if _NEEDS_QUOTES.search(line) else ""
    if "\t" in line[: len(line) - len(line.lstrip())]:
        hint = "Indent with spaces, not tabs."
    if line.lstrip().startswith("```"):
        hint = "Remove the ``` lines, which are Markdown."
    if any(
        nearby.lstrip().startswith((b"//", b"/*")) for nearby in (*lines[:1], *lines[max(0, index - 1) : index + 1])
    ):
        hint = "A comment starts with #, not with // or /*."
    return FileFault(filename, index + 1, f"{', '.join(filter(None, (error.context, error.problem)))}. {hint}".strip())
