"""A fault in a task, and the key that it lies at."""

from collections.abc import Iterator
from contextlib import contextmanager

from remit.model.errors import BadInput
from remit.validation import Location


class Fault(Exception):
    def __init__(self, location: Location, message: str) -> None:
        super().__init__(message)
        self.location = location
        self.message = message


@contextmanager
def at(*location: str | int) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise Fault(location, error.message) from error
