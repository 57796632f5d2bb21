"""Keeps what a coding agent tries of its own accord, and does without, off the list of refusals."""

import os
import re
from collections.abc import Callable

from remit.model.outcome import Refusal
from remit.sandbox.access_recorder import AccessRecorder

_SETTINGS = re.compile(
    r"/(?:\.(?:agents|claude(?:\.json)?|codex|gemini|opencode|config/opencode)(?:/|$)"
    r"|(?:\.(?:bashrc|bash_profile|bash_login|profile|zshenv|zshrc|env|gitconfig|gitignore|ignore|npmrc)|\.config/git/\w+"
    r"|(?:AGENTS|CLAUDE|GEMINI)(?:\.\w+)?\.md)$)"
)
"""Agents look for these at any time, in the home folder and in each folder above the workspace."""
_LOOKS = ("read", "processes", "listen")


class Probes:
    def __init__(self, witness: AccessRecorder | None) -> None:
        self._witness = witness
        self._asked_for = set(self._refusals)
        """Those of the precheck, and those that a tool call named."""

    def forget_start(self) -> None:
        """For when it has opened a session. It has had no prompt yet, and so has run no command."""
        self._forget(lambda each: each.kind in _LOOKS)

    def see_call(self, arguments: str, *, has_command: bool) -> None:
        """For a tool call that has ended. `has_command`: it was a command, or one is still running."""
        for each in self._refusals:
            if has_command if each.kind == "processes" else os.path.basename(each.target) in arguments:
                self._asked_for.add(each)
        self._forget(lambda each: each.kind == "processes")

    def forget_rest(self) -> None:
        """For when it has ended. Asked to stop, an agent looks among all processes for its own."""
        self._forget(lambda each: each.kind == "processes" or (each.kind == "read" and _SETTINGS.search(each.target)))

    def _forget(self, is_probe: Callable[[Refusal], object]) -> None:
        if self._witness:
            self._witness.withdraw(lambda each: bool(is_probe(each)) and each not in self._asked_for)

    @property
    def _refusals(self) -> tuple[Refusal, ...]:
        return self._witness.refusals if self._witness else ()
