"""Parses the syntax of systemd's unit files: sections and settings, quoted words, and time spans."""

import re
from collections.abc import Iterator
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from remit.model.errors import BadInput
from remit.model.text.storable import is_storable

_WORD = re.compile(r"""(?:\\.|"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|[^ \t"'\\])++""")
_QUOTED = re.compile(r"""(\\.)|"((?:\\.|[^"\\])*+)"|'((?:\\.|[^'\\])*+)'""")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|[0-3][0-7]{2}|u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5}|.)")
_ESCAPED = dict(zip("abfnrtvs\\\"'", "\a\b\f\n\r\t\v \\\"'", strict=True))
_SPAN_PART = re.compile(r"\s*([0-9]{1,15}(?:\.[0-9]{1,9})?|\.[0-9]{1,9})\s*([a-zA-Zµμ]*)")
_SECONDS: dict[str, Fraction | int] = {
    **dict.fromkeys(("usec", "us", "µs", "μs"), Fraction(1, 10**6)),
    **dict.fromkeys(("msec", "ms"), Fraction(1, 1000)),
    **dict.fromkeys(("seconds", "second", "sec", "s", ""), 1),
    **dict.fromkeys(("minutes", "minute", "min", "m"), 60),
    **dict.fromkeys(("hours", "hour", "hr", "h"), 3600),
    **dict.fromkeys(("days", "day", "d"), 86_400),
    **dict.fromkeys(("weeks", "week", "w"), 604_800),
    **dict.fromkeys(("months", "month", "M"), 2_629_800),
    **dict.fromkeys(("years", "year", "y"), 31_557_600),
}


class Setting(NamedTuple):
    """One assignment in a unit file."""

    section: str
    key: str
    value: str


def parse_settings(text: str) -> Iterator[Setting]:
    """Yield a unit file's settings in order. A line that assigns nothing gives one with no key."""
    section = ""
    for line in _join_continued_lines(text):
        if not is_storable(line):
            raise BadInput("holds a NUL, or is not UTF-8. Save the file as UTF-8.")
        if line.startswith("[") and line.endswith("]"):
            section = line[1:-1]
        else:
            key, equals, value = line.partition("=")
            yield Setting(section, key.strip() if equals else "", value.strip())


def split_quoted(text: str) -> list[str]:
    """Split a setting's value into words that still have their quotes, or raise BadInput if one is not closed."""
    words, position = [], 0
    while position < len(text):
        if text[position] in " \t":
            position += 1
        elif match := _WORD.match(text, position):
            words.append(match[0])
            position = match.end()
        else:
            raise BadInput("has a quote that is not closed.")
    return words


def unquote(word: str) -> str:
    """Remove a word's quotes and replace its escapes. An unknown escape stays as it is written."""
    bare = _QUOTED.sub(lambda part: part[part.lastindex or 0], word)
    return join_bytes(_ESCAPE.sub(_replace_escape, bare))


def join_bytes(text: str) -> str:
    """Decode as UTF-8 the bytes in a text, which stand there as lone surrogates. Raise BadInput if they are not."""
    try:
        if "\0" not in text:
            return text.encode(errors="surrogateescape").decode()
    except UnicodeError:
        pass
    raise BadInput("has an escape that gives a NUL, or text that is not UTF-8.")


def as_byte(value: int) -> str:
    """Return the character that stands for a byte until `join_bytes` decodes it."""
    return bytes([value]).decode(errors="surrogateescape")


def parse_milliseconds(text: str) -> int:
    """Parse a time span, such as `1h 30min`, rounding up. `infinity` gives 0, which for a limit means the same."""
    if text == "infinity":
        return 0
    seconds, position = Fraction(0), 0
    while (part := _SPAN_PART.match(text, position)) and part[2] in _SECONDS:
        seconds += Fraction(part[1]) * _SECONDS[part[2]]
        position = part.end()
    if not text or position < len(text):
        raise BadInput(f"{text[:60]!r} is not a time span, such as 90s or 1h 30min.")
    return ceil(seconds * 1000)


def _join_continued_lines(text: str) -> Iterator[str]:
    """Yield the lines that are not blank or comments, each joined to the next if it ends with a backslash."""
    parts: list[str] = []
    for raw_line in (*text.split("\n"), ""):
        line = raw_line.rstrip(" \t")
        if line.lstrip().startswith(("#", ";")):
            continue
        if (len(line) - len(line.rstrip("\\"))) % 2:
            parts.append(line[:-1])
        else:
            if joined := " ".join([*parts, line]).strip():
                yield joined
            parts = []


def _replace_escape(match: re.Match[str]) -> str:
    code = match[1]
    if len(code) == 1:
        return _ESCAPED.get(code, match[0])
    if code[0] in "uU":
        return chr(int(code[1:], 16))
    return as_byte(int(code[1:], 16) if code[0] == "x" else int(code, 8))
