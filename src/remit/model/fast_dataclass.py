"""Fast ways to define, make and copy frozen dataclasses. Every command defines many, and every run makes several."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar, dataclass_transform

__all__ = ["fast_construct", "fast_replace", "frozen"]

_Value = TypeVar("_Value")


_OPTION_FOR_METHOD = {"__init__": "init", "__repr__": "repr", "__eq__": "eq", "__hash__": "eq"}
_NO_METHODS: dict[str, Any] = dict.fromkeys(_OPTION_FOR_METHOD.values(), False)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[_Value]) -> type[_Value]:
    """`dataclass(frozen=True)`, except that each method is compiled on first use. A command uses few of them."""
    dataclass(frozen=True, **_NO_METHODS)(cls)
    for name in _OPTION_FOR_METHOD:
        if not vars(cls).get(name):
            setattr(cls, name, _DeferredMethod(cls, name))
    return cls


class _DeferredMethod:
    """Stands for a dataclass's method, and replaces itself with the one that `dataclass` writes for a subclass."""

    def __init__(self, cls: type, name: str) -> None:
        self._cls, self._name = cls, name

    def __get__(self, instance: object, owner: type) -> Any:
        cls, options = self._cls, _NO_METHODS | {_OPTION_FOR_METHOD[self._name]: True}
        # With no docstring, `dataclass` would make one from the signature, which asks for this method again.
        subclass = type(cls.__name__, (cls,), {"__module__": cls.__module__, "__doc__": cls.__name__})
        setattr(cls, self._name, method := vars(dataclass(frozen=True, **options)(subclass))[self._name])
        return method.__get__(instance, owner)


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
