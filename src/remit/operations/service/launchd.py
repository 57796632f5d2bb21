"""Runs Remit as a launchd agent."""

import os
import plistlib
import re
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from remit.home import Home
from remit.model.errors import Refused
from remit.operations.service.manager import RESTART_SECONDS, STOP_SECONDS, run_program, try_program

_EXIT_SECONDS = 60
"""launchd is reported to wait no longer than this for a process that it stops, whatever it is asked."""


class Launchd:
    """The `ServiceManager` for macOS."""

    name, suffix, comment = "launchd", ".plist", "<!-- {} -->"

    def folder(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents"

    def render_file(self, name: str, home: Home, command: Sequence[str], variables: Mapping[str, str]) -> str:
        agent = {
            "Label": name,
            "ProgramArguments": list(command),
            "EnvironmentVariables": dict(variables),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": RESTART_SECONDS,
            "ExitTimeOut": _EXIT_SECONDS,
            "StandardOutPath": str(home.service_log),
            "StandardErrorPath": str(home.service_log),
        }
        return plistlib.dumps(agent, sort_keys=False).decode()

    def require_reachable(self) -> None:
        try:
            run_program("launchctl", "print", _domain())
        except Refused as error:
            fix = "Log in to this account at the Mac's own screen, and try again."
            message = f"launchd has no session for you. {error.message} {fix}"
            raise Refused(message, code="no-service-manager") from error

    def find_loaded_file(self, path: Path) -> Path | None:
        match = re.search(r"^\s*path = (/.*)$", self._describe(path) or "", re.MULTILINE)
        return Path(match[1]) if match else None

    def is_running(self, path: Path) -> bool:
        return "state = running" in (self._describe(path) or "")

    def start(self, path: Path, *, restart: bool) -> None:
        if restart:
            self.stop(path)
        run_program("launchctl", "enable", _target(path))
        if self._describe(path) is None:
            run_program("launchctl", "bootstrap", _domain(), str(path))
        else:
            run_program("launchctl", "kickstart", _target(path))

    def stop(self, path: Path) -> None:
        if self._describe(path) is None:
            return
        # bootout would kill it after a minute. On SIGTERM it exits with 0, so launchd does not start it again.
        if self.is_running(path) and try_program("launchctl", "kill", "SIGTERM", _target(path)) is not None:
            _wait_while(lambda: self.is_running(path), STOP_SECONDS)
        try:
            run_program("launchctl", "bootout", _target(path), seconds=2 * _EXIT_SECONDS)
        except Refused as error:
            if "in progress" not in error.message:  # launchctl's own words
                raise
        # bootout may return before the agent has gone.
        if not _wait_while(lambda: self._describe(path) is not None, 2 * _EXIT_SECONDS):
            raise Refused(f"launchd has not stopped {path.stem}. Try again.", code="service-manager")

    def clean_up_removed(self, path: Path) -> None:
        """Do nothing, as launchd keeps nothing of an agent that has been booted out."""

    def enable_linger(self) -> None:
        """Do nothing, as a launchd agent always belongs to a login."""

    def explain_login_limit(self) -> str | None:
        return "It runs only while you are logged in and the Mac is awake. To start at boot, turn on automatic login."

    def log_command(self, path: Path, home: Home) -> str:
        return f"tail {shlex.quote(str(home.service_log))}"

    def _describe(self, path: Path) -> str | None:
        """Return what `launchctl print` says of the service, or None if it is not loaded."""
        return try_program("launchctl", "print", _target(path))


def _wait_while(condition: Callable[[], bool], seconds: float) -> bool:
    """Wait until the condition is false. Return False if the time ran out first."""
    deadline = time.monotonic() + seconds
    while condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.5)
    return True


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _target(path: Path) -> str:
    return f"{_domain()}/{path.stem}"
