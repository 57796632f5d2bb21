"""Turns a definition's dataclasses into the JSON that is stored, and back, going by the types of their fields.

A field is stored under its own name, and is left out while it has its default. So adding a field that has a default
does not change the digest of any definition that does not use it.
"""

from collections.abc import Callable, Container, Mapping
from dataclasses import MISSING, fields
from datetime import timedelta
from functools import cache, lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, cast, get_args, get_origin

from remit.model.text.durations import format_duration, parse_duration


class Codec(NamedTuple):
    """How one field's value is stored. A field can name its own, as `Annotated[TYPE, Codec(...)]`."""

    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


def _unchanged(value: Any) -> Any:
    return value


PLAIN = Codec(_unchanged, _unchanged)
DURATION = Codec(format_duration, lru_cache(maxsize=64)(parse_duration))


def or_none(codec: Codec) -> Codec:
    """Return a codec that stores None as the word `none`, for a field where None is not the same as no value."""
    return Codec(
        lambda value: "none" if value is None else codec.encode(value),
        lambda stored: None if stored == "none" else codec.decode(stored),
    )


def encode_fields(instance: Any, always: Container[str] = ()) -> dict[str, Any]:
    """Return a dataclass's fields as JSON values, in order. Those in `always` are kept even at their default."""
    stored = {}
    for name, (encode, default) in _find_encoders(instance.__class__).items():
        value = getattr(instance, name)
        if name in always or value != default:
            stored[name] = encode(value)
    return stored


def decode_fields(cls: type, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values of a dataclass's fields, from what was stored. Keys that it has no field for are skipped."""
    decoders = _find_decoders(cls)
    return {name: decoders[name](value) for name, value in stored.items() if name in decoders}


@cache
def _find_encoders(cls: type) -> dict[str, tuple[Callable[[Any], Any], Any]]:
    """Return each field's encoder and its default."""
    return {
        field.name: (
            _choose_codec(field.type).encode,
            field.default if field.default_factory is MISSING else field.default_factory(),
        )
        for field in fields(cls)
    }


@cache
def _find_decoders(cls: type) -> dict[str, Callable[[Any], Any]]:
    return {field.name: _choose_codec(field.type).decode for field in fields(cls)}


def _choose_codec(annotation: Any) -> Codec:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return cast(Codec, arguments[1])
    if origin is UnionType:
        [value_type] = (member for member in arguments if member is not NoneType)
        return _choose_codec(value_type)
    if origin is tuple:
        item = _choose_codec(arguments[0])
        return Codec(lambda items: list(map(item.encode, items)), lambda stored: tuple(map(item.decode, stored)))
    if origin is Mapping and arguments == (str, str):
        return Codec(lambda mapping: dict(sorted(mapping.items())), _unchanged)
    if annotation is timedelta:
        return DURATION
    if annotation in (str, int, float, bool):
        return PLAIN
    return Codec(annotation.to_json, annotation.from_json)
