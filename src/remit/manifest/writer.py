"""Writes definitions as a YAML manifest, which changes nothing when it is applied again."""

from collections.abc import Mapping
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from remit.model.definition import Definition


def build_manifest(definitions: Mapping[str, Definition]) -> dict[str, Any]:
    """Return the tasks' keys. A skill that several have is one object, which `to_yaml` writes once."""
    tasks, written = {name: definition.to_json() for name, definition in definitions.items()}, list[Any]()
    for skills in (keys["skills"] for keys in tasks.values() if "skills" in keys):
        written += (skill for skill in skills if skill not in written)
        skills[:] = (written[written.index(skill)] for skill in skills)
    return {"tasks": tasks}


def to_yaml(data: Mapping[str, Any]) -> str:
    yaml, text = YAML(pure=True), StringIO()
    yaml.width = 1_000_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(_choose_string_styles(data, {}), text)
    return text.getvalue()


def _choose_string_styles(value: Any, copies: dict[int, Any]) -> Any:
    """Mark text of several lines as a literal block, and other text that needs escapes as double-quoted.

    `copies` has each skill that has been marked, by its id, so that one that is met again becomes an alias.
    """
    if isinstance(value, Mapping):
        copy = {key: _choose_string_styles(item, copies) for key, item in value.items()}
        return copies.setdefault(id(value), copy) if "files" in value else copy
    if isinstance(value, list):
        return [_choose_string_styles(item, copies) for item in value]
    if not isinstance(value, str) or value.isprintable():
        return value
    is_block = value.replace("\n", "").replace("\t", "").isprintable() and "\n" in value and not value[0].isspace()
    return LiteralScalarString(value) if is_block else DoubleQuotedScalarString(value)
