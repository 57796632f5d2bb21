"""Generates a JSON Schema of manifests for editors. It describes shapes only; `remit check` checks the values."""

from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import ValidationError

from remit.manifest.keys import TaskKeys
from remit.model.limits import LIST_ITEMS, NAME_CHARS
from remit.validation import Section

Schema = dict[str, Any]

# Every value is read as text, so what an editor takes for a number may be text, and a number may be in quotes.
_TEXT_TYPES = ["string", "number", "boolean"]
_BOOLEAN_WORDS = ("true", "false", "yes", "no", "on", "off")
_BOUND_KEYWORDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum"}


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
        "definitions": {"task": _section_schema(TaskKeys) | {"type": ["object", "null"]}},
    }


def _section_schema(section: type[Section]) -> Schema:
    properties = {}
    for key, field in section.model_fields.items():
        schema = _value_schema(field.annotation)
        short_forms = _find_short_forms(section, key) if "properties" in schema else []
        # A key with no value sets its default aside.
        properties[key] = {"description": field.description, **schema, "type": [*schema["type"], *short_forms, "null"]}
    return {"type": ["object"], "additionalProperties": False, "properties": properties}


def _value_schema(annotation: Any) -> Schema:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated and get_origin(arguments[0]) is Literal:
        return _choice_schema(get_args(arguments[0]))
    if origin is Annotated:
        return _value_schema(arguments[0]) | _bounds_schema(arguments[1:])
    if origin in (Union, UnionType):
        shapes = [_value_schema(member) for member in arguments if member is not NoneType]
        types = list(dict.fromkeys(kind for shape in shapes for kind in shape["type"]))
        merged = {key: value for shape in shapes for key, value in shape.items()} | {"type": types}
        return merged if len(shapes) == 1 else {key: value for key, value in merged.items() if key != "pattern"}
    if origin in (list, tuple):
        if _is_section(arguments[0]):
            item = _section_schema(arguments[0]) | {"type": ["object", "string"]}  # text is its short form
            return {"type": ["array", "string"], "items": item, "maxItems": LIST_ITEMS}
        return {"type": ["array", *_TEXT_TYPES], "items": {"type": _TEXT_TYPES}, "maxItems": LIST_ITEMS}
    if origin is dict:
        entry = _value_schema(arguments[1])  # an entry that is a map can also be written as text
        entry["type"] = list(dict.fromkeys([*entry["type"], *_TEXT_TYPES]))
        return {"type": ["object"], "additionalProperties": entry, "maxProperties": LIST_ITEMS}
    if _is_section(annotation):
        return _section_schema(annotation)
    if annotation is bool:
        return {"type": ["boolean", "string"], "pattern": _any_case_pattern(_BOOLEAN_WORDS)}
    if annotation in (int, float):
        return {"type": ["integer" if annotation is int else "number", "string"], "pattern": r"^\$?[0-9][0-9,.]*$"}
    return {"type": _TEXT_TYPES}


def _bounds_schema(metadata: tuple[Any, ...]) -> Schema:
    rules = [rule for item in metadata for rule in getattr(item, "metadata", ())]
    return {word: getattr(rule, key) for rule in rules for key, word in _BOUND_KEYWORDS.items() if hasattr(rule, key)}


def _is_section(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Section)


def _find_short_forms(section: type[Section], key: str) -> list[str]:
    """Return the JSON types that the reader accepts in place of this key's map."""
    return [
        json_type for json_type, sample in (("string", "x"), ("array", ["x"])) if _is_accepted(section, key, sample)
    ]


def _is_accepted(section: type[Section], key: str, value: Any) -> bool:
    try:
        section.model_validate({key: value})
    except ValidationError:
        return False
    return True


def _choice_schema(words: tuple[str, ...]) -> Schema:
    """Return the schema of one of some words in any letter case. The `enum` is there for an editor to suggest."""
    return {"type": ["string"], "anyOf": [{"enum": list(words)}, {"pattern": _any_case_pattern(words)}]}


def _any_case_pattern(words: tuple[str, ...]) -> str:
    return "^(" + "|".join("".join(f"[{letter}{letter.upper()}]" for letter in word) for word in words) + ")$"
