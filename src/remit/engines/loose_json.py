"""JSON from an agent or a provider, in which any value may be missing or of the wrong type."""

from collections.abc import Callable
from typing import Any

Json = dict[str, Any]

MOST_VALUES = 1_000_000  # a small value takes far more memory than its text


def has_too_many_values(data: bytes | bytearray) -> bool:
    """A rough count, to be made before parsing."""
    return sum(map(data.count, (b",", b"[", b"{"))) > MOST_VALUES


def table(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def tables(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def with_each_text(value: Any, change: Callable[[str], str]) -> Any:
    """A copy in which every string and key is changed."""
    if isinstance(value, dict):
        return {change(name): with_each_text(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [with_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
