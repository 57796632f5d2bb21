"""Reads JSON from GitHub, an agent or a model's provider, in which any value may be missing or of the wrong type."""

from collections.abc import Callable
from typing import Any, TypeVar

from remit.model.text.storable import make_storable

T = TypeVar("T")

Json = dict[str, Any]

MOST_VALUES = 1_000_000  # a small value takes far more memory than its text


class LooseJson:
    """A parsed JSON value that can be read without checking its shape: what is not as expected reads as empty.

    `LooseJson(payload)["sender.login"].text` is "" if there is no sender, or if its login is not a string.
    """

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __getitem__(self, path: str) -> "LooseJson":
        """Follow a path of keys with dots between them. The result's `value` is None if the path leads nowhere."""
        value = self.value
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return LooseJson(value)

    def of_type(self, kind: type[T]) -> T | None:
        """Return the value if it has exactly this type, so that `true` does not pass for an integer."""
        return self.value if type(self.value) is kind else None

    @property
    def raw_text(self) -> str:
        """The string as it came, which may hold NULs and lone surrogates."""
        return self.of_type(str) or ""

    @property
    def text(self) -> str:
        """The string, with the characters replaced that the store cannot hold."""
        return make_storable(self.raw_text)

    @property
    def fields(self) -> Json:
        """The object, as a plain dictionary."""
        return self.of_type(dict) or {}

    @property
    def items(self) -> list["LooseJson"]:
        """The members of the array."""
        return list(map(LooseJson, self.of_type(list) or ()))

    @property
    def objects(self) -> list["LooseJson"]:
        """The members of the array that are objects."""
        return [LooseJson(item) for item in self.of_type(list) or () if type(item) is dict]


def has_too_many_values(data: bytes | bytearray) -> bool:
    """Whether parsing this JSON would take too much memory, by a rough count of its values."""
    return sum(map(data.count, (b",", b"[", b"{"))) > MOST_VALUES


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Copy a JSON value, with `change` applied to every string and key in it."""
    if isinstance(value, dict):
        return {change(name): map_strings(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
