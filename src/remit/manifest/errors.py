"""Where a key was written, and faults that know where they are."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from remit.model.advice import Advice, Command, join_lines, next_step
from remit.model.errors import BadInput
from remit.validation import Location, dotted

MOST_FAULTS = 1_000
"""Reading stops here."""
_TOLD_AT_ONCE = 20

Place = Callable[[Location], str]
"""Names where a key was written, for a message."""


class FileFault(BadInput):
    def __init__(
        self, file: Path | str, line: int | None, problem: str, task: str | None = None, location: Location = ()
    ) -> None:
        named = dotted((task, *location)) if task is not None else dotted(location)
        message = Advice(": ").join(filter(None, (f"{file}:{line}" if line else str(file), named, problem)))
        super().__init__(message, key=dotted(location) or None, problem=problem)
        self.file, self.line, self.task = str(file), line, task


@dataclass(frozen=True, eq=False)
class InFile:
    """The place of one task or, with no name, of the defaults."""

    path: Path
    document: Any
    task: str | None = None

    def __call__(self, location: Location) -> str:
        return self.fault(location, "").message

    def fault(self, location: Location, problem: str) -> FileFault:
        line = max(self._own(location), self._default(location), key=len)[-1]
        return FileFault(
            self.path, line, problem, self.task, location if self.task is not None else ("defaults", *location)
        )

    def inherits(self, location: Location) -> bool:
        """A key that the task does not have came from the defaults."""
        return len(self._default(location)) > len(self._own(location))

    def _own(self, location: Location) -> list[int]:
        return [] if self.task is None else _lines(self.document, ("tasks", self.task, *location))[1:]

    def _default(self, location: Location) -> list[int]:
        return _lines(self.document, ("defaults", *location))


def fault_at(place: Place, location: Location, problem: str, missing_key: str | None = None) -> BadInput:
    """Make the error for a problem with one key, whose message starts with where the key was written."""
    if isinstance(place, InFile):
        return place.fault(location, problem)
    message = f"{place(location)}: " + problem
    return BadInput(message, key=dotted(location) or None, problem=problem, missing_key=missing_key)


def refuse(faults: Sequence[BadInput]) -> None:
    """Raises them as one error, if there are any."""
    if len(faults) == 1:
        raise faults[0]
    if faults:
        rest = (
            [("There are more. " + next_step("To see them all, use", Command("check")))]
            if len(faults) > _TOLD_AT_ONCE
            else []
        )
        first, others = faults[0], [*(fault.message for fault in faults[1:_TOLD_AT_ONCE]), *rest]
        message, problem = join_lines([first.message, *others]), join_lines([first.problem, *others])
        raise BadInput(message, key=first.key, problem=problem)


def _lines(node: Any, location: Location) -> list[int]:
    """The line of each step of the location, as far as the document has it."""
    lines = []
    for part in location:
        if part not in getattr(node, "lines", ()):
            break
        lines.append(node.lines[part])
        node = node[part]
    return lines


class Fault(Exception):
    """A problem with one of a task's keys, before it is known in which file and on which line that was written."""

    def __init__(self, location: Location, message: str, missing_key: str | None = None) -> None:
        super().__init__(message)
        self.location = location
        self.message = message
        self.missing_key = missing_key


@contextmanager
def at(*location: str | int) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise Fault(location, error.message) from error
