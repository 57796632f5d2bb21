"""Asks for a value at a terminal without showing it."""

import os
import select
import sys
import termios

from remit.model.advice import Command, linked_step
from remit.model.errors import BadInput

_LINE_BYTES = 4096  # a terminal silently drops the rest of a longer line
_PASTE_SECONDS = 0.1


def ask_hidden(question: str, *, many_lines: bool = False) -> bytes:
    """Unlike `getpass`, it refuses a paste that would be cut short, and leaves none of it for the shell to run."""
    terminal = sys.stdin.fileno()
    before, hidden = termios.tcgetattr(terminal), termios.tcgetattr(terminal)
    hidden[3] &= ~termios.ECHO
    termios.tcsetattr(terminal, termios.TCSANOW, hidden)
    try:
        print(question, end="", file=sys.stderr, flush=True)
        line, more = os.read(terminal, _LINE_BYTES), b""
        hidden[3] &= ~termios.ICANON  # so that a last line with no ending can be read too
        termios.tcsetattr(terminal, termios.TCSANOW, hidden)
        while select.select([terminal], [], [], _PASTE_SECONDS)[0] and (rest := os.read(terminal, _LINE_BYTES)):
            more += rest
    finally:
        termios.tcsetattr(terminal, termios.TCSAFLUSH, before)
        print(file=sys.stderr)
    if many_lines:
        return line + more
    if more.strip() or len(line) >= _LINE_BYTES:
        raise BadInput(
            "That is more than a terminal takes as one line. "
            + linked_step("Use a file", Command("secret set", "NAME", options="< file", needs_terminal=True))
        )
    return line
