"""Drops the refusals that come from a coding agent's own probing, and not from the task's work."""

import os
import re
from collections.abc import Callable

from remit.model.outcome import Refusal
from remit.sandbox.access_recorder import AccessRecorder

_SETTINGS_PATH = re.compile(
    r"/(?:\.(?:agents|claude(?:\.json)?|codex|gemini|opencode|config/opencode)(?:/|$)"
    r"|(?:\.(?:bashrc|bash_profile|bash_login|profile|zshenv|zshrc|env|gitconfig|gitignore|ignore|npmrc)|\.config/git/\w+"
    r"|(?:AGENTS|CLAUDE|GEMINI)(?:\.\w+)?\.md)$)"
)
"""Agents look for these at any time, in the home folder and in each folder above the workspace."""
_START_UP_KINDS = ("read", "processes", "listen")


class ProbeFilter:
    """Withdraws the refusals that come of an agent's own looking around, and not of the task's work."""

    def __init__(self, access_recorder: AccessRecorder | None) -> None:
        self._access_recorder = access_recorder
        self._deliberate = set(self._refusals)
        """The refusals that stay: those of the precheck, and those that a tool call named."""

    def withdraw_start_up_probes(self) -> None:
        """Withdraw the probes of the agent's start. Call this when it has a session, but no prompt yet."""
        self._forget(lambda refusal: refusal.kind in _START_UP_KINDS)

    def note_ended_call(self, arguments: str, *, has_command: bool) -> None:
        """Keep the refusals that an ended tool call explains. `has_command`: it was a command, or one is running."""
        for refusal in self._refusals:
            if has_command if refusal.kind == "processes" else os.path.basename(refusal.target) in arguments:
                self._deliberate.add(refusal)
        self._forget(lambda refusal: refusal.kind == "processes")

    def withdraw_remaining_probes(self) -> None:
        """Withdraw the remaining probes of an agent that has ended. Asked to stop, it looks among all processes."""
        self._forget(
            lambda refusal: (
                refusal.kind == "processes" or (refusal.kind == "read" and _SETTINGS_PATH.search(refusal.target))
            )
        )

    def _forget(self, is_probe: Callable[[Refusal], object]) -> None:
        if self._access_recorder:
            self._access_recorder.withdraw_refusals(
                lambda refusal: bool(is_probe(refusal)) and not (refusal.is_tool_error or refusal in self._deliberate)
            )

    @property
    def _refusals(self) -> tuple[Refusal, ...]:
        return self._access_recorder.refusals if self._access_recorder else ()
