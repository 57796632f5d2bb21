"""A launchd agent."""

import os
import plistlib
import re
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from remit.home import Home
from remit.model.errors import Refused
from remit.operations.service.manager import RESTART_SECONDS, STOP_SECONDS, answer, ask

_EXIT_SECONDS = 60
"""launchd is reported to wait no longer than this for a process that it stops, whatever it is asked."""


class Launchd:
    name, suffix, comment = "launchd", ".plist", "<!-- {} -->"

    def folder(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents"

    def text(self, name: str, home: Home, command: Sequence[str], variables: Mapping[str, str]) -> str:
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

    def require(self) -> None:
        try:
            ask("launchctl", "print", _domain())
        except Refused as error:
            fix = "Log in to this account at the Mac's own screen, and try again."
            message = f"launchd has no session for you. {error.message} {fix}"
            raise Refused(message, code="no-service-manager") from error

    def loaded_from(self, path: Path) -> Path | None:
        found = re.search(r"^\s*path = (/.*)$", self._described(path) or "", re.MULTILINE)
        return Path(found[1]) if found else None

    def is_running(self, path: Path) -> bool:
        return "state = running" in (self._described(path) or "")

    def start(self, path: Path, *, afresh: bool) -> None:
        if afresh:
            self.stop(path)
        ask("launchctl", "enable", _target(path))
        if self._described(path) is None:
            ask("launchctl", "bootstrap", _domain(), str(path))
        else:
            ask("launchctl", "kickstart", _target(path))

    def stop(self, path: Path) -> None:
        if self._described(path) is None:
            return
        # Booted out, it would be killed after a minute. Told to stop, it ends well, and is not started again.
        if self.is_running(path) and answer("launchctl", "kill", "SIGTERM", _target(path)) is not None:
            _wait_while(lambda: self.is_running(path), STOP_SECONDS)
        try:
            ask("launchctl", "bootout", _target(path), seconds=2 * _EXIT_SECONDS)
        except Refused as error:
            if "in progress" not in error.message:
                raise
        if not _wait_while(lambda: self._described(path) is not None, 2 * _EXIT_SECONDS):  # bootout may return early
            raise Refused(f"launchd has not stopped {path.stem}. Try again.", code="service-manager")

    def forget(self, path: Path) -> None:
        """launchd keeps nothing of an agent that has been booted out."""

    def outlast_logout(self) -> None:
        """An agent belongs to a login."""

    def why_only_logged_in(self) -> str | None:
        return "It runs only while you are logged in and the Mac is awake. To start at boot, turn on automatic login."

    def log_command(self, path: Path, home: Home) -> str:
        return f"tail {shlex.quote(str(home.service_log))}"

    def _described(self, path: Path) -> str | None:
        return answer("launchctl", "print", _target(path))


def _wait_while(condition: Callable[[], bool], seconds: float) -> bool:
    """False if the time ran out."""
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
