"""Writes definitions as a YAML manifest, which changes nothing when it is applied again."""

from collections.abc import Mapping
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from remit.model.definition import Definition


def build_manifest(definitions: Mapping[str, Definition]) -> dict[str, Any]:
    return {"tasks": {name: definition.to_json() for name, definition in definitions.items()}}


def to_yaml(data: Mapping[str, Any]) -> str:
    yaml, text = YAML(pure=True), StringIO()
    yaml.width = 1_000_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(_choose_string_styles(data), text)
    return text.getvalue()


def _choose_string_styles(value: Any) -> Any:
    """Mark text of several lines as a literal block, and other text that needs escapes as double-quoted."""
    if isinstance(value, Mapping):
        return {key: _choose_string_styles(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_choose_string_styles(item) for item in value]
    if not isinstance(value, str) or value.isprintable():
        return value
    is_block = value.replace("\n", "").replace("\t", "").isprintable() and "\n" in value and not value[0].isspace()
    return LiteralScalarString(value) if is_block else DoubleQuotedScalarString(value)
