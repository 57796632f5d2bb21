"""Removes or escapes the characters by which text from tasks, runs and models could control a terminal or mislead."""

import re

_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff"
_INVISIBLE = r"\xad\u061c\u200b-\u200f\u2060-\u2064\ufeff\U000e0000-\U000e007f"
_IN_OUTPUT = re.compile(f"[{_CONTROLS}]")
_IN_REVIEW = re.compile(f"[{_CONTROLS}{_INVISIBLE}]")
# Colours and cursor moves, even if cut short at a line's end; titles and links; the shorter escapes, such as ESC ( B.
_STYLING = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,2}(?:[@-~]|$)|\][^\x07\x1b\n]{0,4096}(?:\x07|\x1b\\)|[()][0-9A-Z]|[78=>McDE])",
    re.MULTILINE,
)


def escape_invisible(text: str) -> str:
    """Spell out every character that could hide or move text, as an escape. Nothing is dropped."""
    return _IN_REVIEW.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def strip_terminal_codes(output: str) -> str:
    """Strip colours, cursor moves and other escape sequences from a program's output."""
    return _STYLING.sub("", output)


def make_printable(output: str) -> str:
    """Strip colours and cursor moves from a program's output, and replace its other control characters."""
    return _IN_OUTPUT.sub("\ufffd", strip_terminal_codes(output).replace("\r\n", "\n").replace("\r", "\n"))
