"""The description of one stated limit, which the other modules here list."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Limit:
    """A limit from the manual, a way to try an amount against it, and the resources that the try may use."""

    name: str
    most: int
    """As the manual states it. It is not imported, so that a change to either is noticed."""
    words: str | None
    """What is said past it. None for an input of an awkward shape, which may be taken or refused, but must end."""
    attempt: Callable
    """Given a world and an amount. It raises a refusal, or returns a warning, or returns None if all was taken."""
    seconds: int = 5
    """Of processor time."""
    mib: int = 256
