"""One system call of a traced run."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from remit.sandbox.linux.supervisor.call import MemoryReader, TrappedCall
from remit.sandbox.policy.path_translation import FilesystemView

REAL_VIEW = FilesystemView({}, (), {}, ())
"""An unconfined run sees the host's paths as they are."""

OnResult = Callable[[int], None]
"""What to do with a call's result, which is a negated errno if it failed."""

_memory = MemoryReader()


@dataclass
class ProgramFacts:
    """What has been read about the program that a thread runs. It holds until the thread executes another."""

    name: str = ""
    command_line: list[str] = field(default_factory=list)
    folder: str = ""
    argument_paths: set[str] = field(default_factory=set)
    """The paths that its arguments name, from `folder`."""


class TracedCall(TrappedCall):
    """A call at which ptrace has stopped a thread. It is read as a trapped call is, and never answered."""

    def __init__(self, thread: int, number: int, arguments: Sequence[int], facts: ProgramFacts) -> None:
        self.thread, self.number, self.arguments = thread, number, arguments
        self._memory, self._view, self._facts = _memory, REAL_VIEW, facts
        self._descriptors = []

    def read_memory(self, address: int, size: int) -> bytes:
        """Return up to a page of the caller's memory, or nothing if it cannot be read."""
        return self._memory.read(self.thread, address, max(0, min(size, 4096))) or b""

    def descriptor_link(self, descriptor: int) -> str:
        """Return the path in /proc that leads to one of the caller's open files."""
        return f"/proc/{self.thread}/fd/{descriptor}"

    def program(self) -> str:
        self._facts.name = self._facts.name or super().program()
        return self._facts.name

    def command_line(self) -> list[str]:
        self._facts.command_line = self._facts.command_line or super().command_line()
        return self._facts.command_line

    def argument_paths(self) -> set[str]:
        if (folder := self.working_folder()) != self._facts.folder:
            self._facts.folder, self._facts.argument_paths = folder, super().argument_paths()
        return self._facts.argument_paths

    def _open_proc_file(self, name: str, flags: int) -> int:
        return self.close_later(os.open(f"/proc/{self.thread}/{name}", flags))
