"""The errors of a manifest, and how each is tied to the key, file and line at fault."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from remit.model.advice import Advice, Command, join_lines, next_step
from remit.model.errors import BadInput
from remit.validation import Location, format_location

MAX_FAULTS = 1_000
"""Reading manifests stops once there are this many faults."""
_MAX_FAULTS_SHOWN = 20

Place = Callable[[Location], str]
"""A function that says where one of a task's keys was written, as the start of a message."""


class KeyFault(Exception):
    """A problem with one of a task's keys, before it is known in which file and on which line that was written."""

    def __init__(self, location: Location, message: str, missing_key: str | None = None) -> None:
        super().__init__(message)
        self.location = location
        self.message = message
        self.missing_key = missing_key


@contextmanager
def at_key(*location: str | int) -> Iterator[None]:
    """Turn a BadInput that is raised in the block into a KeyFault at this key."""
    try:
        yield
    except BadInput as error:
        raise KeyFault(location, error.message) from error


class FileFault(BadInput):
    """A problem in a manifest file. Its message reads `file:line: task.key: problem`."""

    def __init__(
        self, file: Path | str, line: int | None, problem: str, task: str | None = None, location: Location = ()
    ) -> None:
        key_path = format_location((task, *location)) if task is not None else format_location(location)
        message = Advice(": ").join(filter(None, (f"{file}:{line}" if line else str(file), key_path, problem)))
        super().__init__(message, key=format_location(location) or None, problem=problem)
        self.file, self.line, self.task = str(file), line, task


@dataclass(frozen=True, eq=False)
class PlaceInFile:
    """The `Place` of one task in a manifest file, or of the file's defaults if `task` is None."""

    path: Path
    document: Any
    task: str | None = None

    def __call__(self, location: Location) -> str:
        return self.fault(location, "").message

    def fault(self, location: Location, problem: str) -> FileFault:
        """Make the error for a problem with a key, at its line in the task or else in the defaults."""
        line = max(self._own_lines(location), self._default_lines(location), key=len)[-1]
        return FileFault(
            self.path, line, problem, self.task, location if self.task is not None else ("defaults", *location)
        )

    def inherits(self, location: Location) -> bool:
        """Whether the task gets this key from the defaults."""
        return len(self._default_lines(location)) > len(self._own_lines(location))

    def _own_lines(self, location: Location) -> list[int]:
        return [] if self.task is None else _find_lines(self.document, ("tasks", self.task, *location))[1:]

    def _default_lines(self, location: Location) -> list[int]:
        return _find_lines(self.document, ("defaults", *location))


def _find_lines(node: Any, location: Location) -> list[int]:
    """Return the line number of each part of a location, as far as the document has those parts."""
    lines = []
    for part in location:
        if part not in getattr(node, "lines", ()):
            break
        lines.append(node.lines[part])
        node = node[part]
    return lines


def fault_at(place: Place, location: Location, problem: str, missing_key: str | None = None) -> BadInput:
    """Make the error for a problem with one key, whose message starts with where the key was written."""
    if isinstance(place, PlaceInFile):
        return place.fault(location, problem)
    message = f"{place(location)}: " + problem
    return BadInput(message, key=format_location(location) or None, problem=problem, missing_key=missing_key)


def raise_faults(faults: Sequence[BadInput]) -> None:
    """Raise the faults as one error, with a line for each, if there are any."""
    if len(faults) == 1:
        raise faults[0]
    if faults:
        first, others = faults[0], [fault.message for fault in faults[1:_MAX_FAULTS_SHOWN]]
        if len(faults) > _MAX_FAULTS_SHOWN:
            others.append("There are more. " + next_step("To see them all, use", Command("check")))
        message, problem = join_lines([first.message, *others]), join_lines([first.problem, *others])
        raise BadInput(message, key=first.key, problem=problem)
