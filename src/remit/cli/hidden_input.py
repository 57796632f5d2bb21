"""Asks for a value at a terminal without showing it."""

import os
import select
import sys
import termios

from remit.model.advice import Command, linked_step
from remit.model.errors import BadInput

_LINE_BYTES = 4096  # a terminal silently drops the rest of a longer line
_PASTE_SECONDS = 0.1
_LOCAL_FLAGS = 3  # the index of `lflag` in the list from `tcgetattr`


def ask_hidden(question: str, *, many_lines: bool = False) -> bytes:
    """Read a line from the terminal with its echo off, or with `many_lines` all that is pasted.

    Unlike `getpass`, this refuses a paste that would be cut short, and leaves none of it for the shell to run.
    """
    terminal = sys.stdin.fileno()
    original_modes, modes = termios.tcgetattr(terminal), termios.tcgetattr(terminal)
    modes[_LOCAL_FLAGS] &= ~termios.ECHO
    termios.tcsetattr(terminal, termios.TCSANOW, modes)
    try:
        print(question, end="", file=sys.stderr, flush=True)
        line, more = os.read(terminal, _LINE_BYTES), b""
        modes[_LOCAL_FLAGS] &= ~termios.ICANON  # so that a last line with no ending can be read too
        termios.tcsetattr(terminal, termios.TCSANOW, modes)
        while select.select([terminal], [], [], _PASTE_SECONDS)[0] and (chunk := os.read(terminal, _LINE_BYTES)):
            more += chunk
    finally:
        termios.tcsetattr(terminal, termios.TCSAFLUSH, original_modes)
        print(file=sys.stderr)
    if many_lines:
        return line + more
    if more.strip() or len(line) >= _LINE_BYTES:
        raise BadInput(
            "That is more than a terminal takes as one line. "
            + linked_step("Use a file", Command("secret set", "NAME", options="< file", needs_terminal=True))
        )
    return line
