"""Runs `remit` at a real pseudo-terminal."""

import os
import pty
import subprocess
from contextlib import suppress

from tests.support.cli import PROGRAM


def at_terminal(remit, *arguments, typed="", columns=100):
    """Its exit status and all that it showed, with `typed` waiting as its input."""
    controller, terminal = pty.openpty()
    env = remit.env | {"TERM": "xterm", "COLUMNS": str(columns)}
    process = subprocess.Popen(
        [PROGRAM, *map(str, arguments)], stdin=terminal, stdout=terminal, stderr=terminal, env=env, cwd=remit.work
    )
    os.close(terminal)
    os.write(controller, typed.encode())
    shown = b""
    with suppress(OSError):
        while chunk := os.read(controller, 65536):
            shown += chunk
    os.close(controller)
    return process.wait(), shown.decode()
