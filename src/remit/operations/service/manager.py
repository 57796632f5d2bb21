"""What Remit needs of a service manager, and how it calls one."""

import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from remit.home import Home
from remit.model.errors import Refused

STOP_SECONDS = 35 * 60
"""Longer than a task's usual timeout, so that a stop lets runs finish."""
RESTART_SECONDS = 10
_ANSWER_SECONDS = 15


class Manager(Protocol):
    name: str
    suffix: str
    comment: str
    """A line of comment in its files, with `{}` for the words."""

    def folder(self) -> Path: ...

    def text(self, name: str, home: Home, command: Sequence[str], variables: Mapping[str, str]) -> str: ...

    def require(self) -> None:
        """Refuse if it cannot be reached."""

    def loaded_from(self, path: Path) -> Path | None:
        """The file that it has for a service of this name, where it can say."""

    def is_running(self, path: Path) -> bool: ...

    def start(self, path: Path, *, afresh: bool) -> None:
        """Now, and at each login or boot. `afresh` stops it first, and waits for that."""

    def stop(self, path: Path) -> None:
        """For good. It waits for the runs in hand."""

    def forget(self, path: Path) -> None:
        """Once the file has gone."""

    def outlast_logout(self) -> None:
        """Try to have it run while nobody is logged in."""

    def why_only_logged_in(self) -> str | None:
        """With the fix. None if it does run then."""

    def log_command(self, path: Path, home: Home) -> str: ...


def ask(*command: str, seconds: float = _ANSWER_SECONDS) -> str:
    """What a program prints. Refuses, in the program's words, if it fails."""
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds)
    except FileNotFoundError:
        why = "it is not installed"
    except OSError as error:
        why = error.strerror or str(error)
    except subprocess.TimeoutExpired:
        why = f"it did not answer within {seconds:g} s"
    else:
        if not done.returncode:
            return done.stdout.decode(errors="replace").strip()
        why = " ".join(done.stderr.decode(errors="replace").split())[:300] or f"exit status {done.returncode}"
    raise Refused(f"`{shlex.join(command)}` failed: {why.rstrip('.')}.", code="service-manager")


def answer(*command: str, seconds: float = _ANSWER_SECONDS) -> str | None:
    """None if it fails."""
    try:
        return ask(*command, seconds=seconds)
    except Refused:
        return None
