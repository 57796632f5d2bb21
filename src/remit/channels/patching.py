"""Wraps a library's method for a while, where Apprise offers no other way to see or change what its plugins do."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any


@contextmanager
def wrap_method(owner: type | ModuleType, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """Send each call of a method or a module's function to `wrapper`, with the original as its first argument.

    This changes the class for the whole process, so use it only in the child process that runs Apprise.
    """
    original = vars(owner)[name]

    def method(*arguments: Any, **options: Any) -> Any:
        return wrapper(original, *arguments, **options)

    setattr(owner, name, method)
    try:
        yield
    finally:
        setattr(owner, name, original)
