"""A JSON Schema for editors, made from the manifest's keys. It knows their shapes; `remit check` judges the values."""

from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import ValidationError

from remit.manifest.key_descriptions import MEANINGS
from remit.manifest.keys import CHOICES, TaskKeys
from remit.model.limits import LIST_ITEMS, NAME_CHARS
from remit.validation import Section

Schema = dict[str, Any]

# Every value is read as text, so what an editor takes for a number may be text, and a number may be in quotes.
_TEXT = ["string", "number", "boolean"]
_TRUTHS = ("true", "false", "yes", "no", "on", "off")
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum"}


def manifest_schema() -> Schema:
    task = {"$ref": "#/definitions/task"}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Remit manifest",
        "type": "object",
        "required": ["tasks"],
        "additionalProperties": False,
        "properties": {
            "$schema": {"description": "Where an editor finds this schema. Remit ignores it.", "type": "string"},
            "defaults": {
                "description": "Keys for every task in this file that does not give its own.",
                "allOf": [task],
            },
            "tasks": {
                "description": "Each task's name, and its keys.",
                "type": "object",
                "propertyNames": {"minLength": 1, "maxLength": NAME_CHARS, "not": {"pattern": r"^[.-]|[\s/]"}},
                "additionalProperties": task,
            },
        },
        "definitions": {"task": _section(TaskKeys, "") | {"type": ["object", "null"]}},
    }


def _section(section: type[Section], prefix: str) -> Schema:
    properties = {}
    for key, field in section.model_fields.items():
        name = prefix + key
        shape = _one_of(CHOICES[name]) if name in CHOICES else _shape(field.annotation, name)
        # A key with no value sets its default aside.
        properties[key] = {"description": MEANINGS[name], **shape, "type": [*shape["type"], "null"]}
    return {"type": ["object"], "additionalProperties": False, "properties": properties}


def _shape(annotation: Any, name: str) -> Schema:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _shape(arguments[0], name) | _bounds(arguments[1:])
    if origin in (Union, UnionType):
        shapes = [_shape(each, name) for each in arguments if each is not NoneType]
        types = list(dict.fromkeys(kind for shape in shapes for kind in shape["type"]))
        merged = {key: value for shape in shapes for key, value in shape.items()} | {"type": types}
        return merged if len(shapes) == 1 else {key: value for key, value in merged.items() if key != "pattern"}
    if origin in (list, tuple):
        return {"type": ["array", *_TEXT], "items": {"type": _TEXT}, "maxItems": LIST_ITEMS}
    if origin is dict:
        return {"type": ["object"], "additionalProperties": {"type": _TEXT}, "maxProperties": LIST_ITEMS}
    if isinstance(annotation, type) and issubclass(annotation, Section):
        short = [kind for kind, sample in (("string", "x"), ("array", ["x"])) if _takes(name, sample)]
        return _section(annotation, f"{name}.") | {"type": ["object", *short]}
    if annotation is bool:
        return {"type": ["boolean", "string"], "pattern": _in_any_case(_TRUTHS)}
    if annotation in (int, float):
        return {"type": ["integer" if annotation is int else "number", "string"], "pattern": r"^\$?[0-9][0-9,.]*$"}
    return {"type": _TEXT}


def _bounds(metadata: tuple[Any, ...]) -> Schema:
    rules = [rule for each in metadata for rule in getattr(each, "metadata", ())]
    return {word: getattr(rule, key) for rule in rules for key, word in _BOUNDS.items() if hasattr(rule, key)}


def _takes(key: str, short_form: Any) -> bool:
    try:
        TaskKeys.model_validate({key: short_form})
    except ValidationError:
        return False
    return True


def _one_of(words: tuple[str, ...]) -> Schema:
    """The list is for an editor to offer."""
    return {"type": ["string"], "anyOf": [{"enum": list(words)}, {"pattern": _in_any_case(words)}]}


def _in_any_case(words: tuple[str, ...]) -> str:
    return "^(" + "|".join("".join(f"[{letter}{letter.upper()}]" for letter in word) for word in words) + ")$"
