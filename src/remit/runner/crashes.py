"""Python and Node exit with 1 when they crash, which is also how a precheck says that there is nothing to do."""

import re
from itertools import dropwhile

TAIL_BYTES = 64 * 1024

_MOST_LINES_AFTER = 10
"""A message can have several, and what a program had buffered comes out last."""
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# One that a function caught and logged begins at that function, and not at the program's top level.
_TRACEBACK = re.compile(
    r"Traceback \(most recent call last\):\n[ |]*File [^\n]{1,5000}, in (?:<module>|_run_module_as_main)\n"
)
_SYNTAX_ERROR = re.compile(
    r'^  File "[^\n]+", line \d+\n(?:    [^\n]*\n){0,2}(?:Syntax|Indentation|Tab)Error: [^\n]*\Z', re.MULTILINE
)
_NODE = re.compile(r"\n\nNode\.js v\d[\w.-]*\Z")


def ends_in_a_crash(output: bytes) -> bool:
    text = _COLOUR.sub("", output.decode(errors="replace")).rstrip()
    if _NODE.search(text) or _SYNTAX_ERROR.search(text):
        return True
    *before, last = _TRACEBACK.split(text)
    after_frames = list(dropwhile(lambda line: line.startswith("  "), last.splitlines()))
    return bool(before) and len(after_frames) <= _MOST_LINES_AFTER
