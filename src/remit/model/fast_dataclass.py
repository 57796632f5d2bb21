"""Fast ways to make and copy frozen dataclasses, for the values that every run makes several times."""

from typing import TYPE_CHECKING, Any, TypeVar

__all__ = ["fast_construct", "fast_replace"]

_Value = TypeVar("_Value")


def fast_construct(cls: type[_Value], fields: dict[str, Any]) -> _Value:
    """Make a frozen dataclass without calling its `__init__`.

    A field that is left out reads as its default, which must therefore not come from a factory.
    """
    value = object.__new__(cls)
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
