"""The interface to a service manager (systemd or launchd), and helpers that run its commands."""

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
_COMMAND_SECONDS = 15


class ServiceManager(Protocol):
    """A service manager. Its methods identify a service by the path of the service's file."""

    name: str
    suffix: str
    """The extension of a service's file."""
    comment: str
    """The form of a comment line in a service's file, with `{}` for the text."""

    def folder(self) -> Path:
        """Return the folder of this account's service files."""

    def render_file(self, name: str, home: Home, command: Sequence[str], variables: Mapping[str, str]) -> str:
        """Return the content of the file for a service that runs `command` with these environment variables."""

    def require_reachable(self) -> None:
        """Raise Refused if the manager cannot be reached."""

    def find_loaded_file(self, path: Path) -> Path | None:
        """Return the file from which the manager has loaded a service of the same name, if it can say."""

    def is_running(self, path: Path) -> bool: ...

    def start(self, path: Path, *, restart: bool) -> None:
        """Start the service now, and at each login or boot. `restart` first stops it, and waits for that."""

    def stop(self, path: Path) -> None:
        """Stop the service, and wait for its runs to finish. The manager does not start it again."""

    def clean_up_removed(self, path: Path) -> None:
        """Have the manager drop what it knows of a service whose file has been removed."""

    def enable_linger(self) -> None:
        """Try to have services run while nobody is logged in."""

    def explain_login_limit(self) -> str | None:
        """Return a warning, with its fix, if services run only while the account is logged in."""

    def log_command(self, path: Path, home: Home) -> str:
        """Return the shell command that shows the service's log."""


def run_program(*command: str, seconds: float = _COMMAND_SECONDS) -> str:
    """Run a program and return its output. If it fails, raise Refused with what it printed as the error."""
    try:
        process = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds)
    except FileNotFoundError:
        why = "it is not installed"
    except OSError as error:
        why = error.strerror or str(error)
    except subprocess.TimeoutExpired:
        why = f"it did not answer within {seconds:g} s"
    else:
        if not process.returncode:
            return process.stdout.decode(errors="replace").strip()
        why = " ".join(process.stderr.decode(errors="replace").split())[:300] or f"exit status {process.returncode}"
    raise Refused(f"`{shlex.join(command)}` failed: {why.rstrip('.')}.", code="service-manager")


def try_program(*command: str, seconds: float = _COMMAND_SECONDS) -> str | None:
    """Run a program and return its output, or None if it fails."""
    try:
        return run_program(*command, seconds=seconds)
    except Refused:
        return None
