"""Making and changing frozen values cheaply, for those that every run makes several times."""

from typing import TYPE_CHECKING, Any, TypeVar

__all__ = ["assembled", "fast_replace"]

_Value = TypeVar("_Value")


def assembled(kind: type[_Value], fields: dict[str, Any]) -> _Value:
    """Without a call for each field. One that is left out reads as its default, which must not be a factory."""
    value = object.__new__(kind)
    value.__dict__.update(fields)
    return value


if TYPE_CHECKING:
    from dataclasses import replace as fast_replace
else:

    def fast_replace(value, /, **changes):
        """`dataclasses.replace` at a tenth of its cost."""
        copy = object.__new__(type(value))
        copy.__dict__.update(value.__dict__, **changes)
        return copy
