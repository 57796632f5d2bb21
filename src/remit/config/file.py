"""Reads `config.toml`, applies the environment variables that override it, and validates the result."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from remit.model.errors import BadInput
from remit.validation import Location, Section, first_fault, format_location

S = TypeVar("S", bound=Section)

_OVERRIDES = {"REMIT_SANDBOX": ("sandbox", "use"), "REMIT_MODEL": ("agent", "model")}
"""The section and key that each environment variable overrides."""


class BadOverride(BadInput):
    """A bad value in one of the environment variables that override the config file."""

    code = "bad-config"


def read_config_file(path: Path, section_type: type[S]) -> S:
    """Read and validate the config file, or raise BadInput. A missing file counts as an empty one."""
    return validate_config(_parse_toml(path), path, section_type)


def validate_config(data: dict[str, Any], path: Path, section_type: type[S]) -> S:
    """Apply the environment's overrides to parsed TOML, and validate it. `path` is only for messages."""
    overridden: dict[Location, str] = {
        location: variable for variable, location in _OVERRIDES.items() if os.environ.get(variable)
    }
    for variable in overridden.values():
        section, key = _OVERRIDES[variable]
        if isinstance(data.setdefault(section, {}), dict):
            data[section][key] = os.environ[variable]
    try:
        return section_type.model_validate(data) if data else section_type.model_construct()  # which needs no validator
    except ValidationError as error:
        location, fault = first_fault(error, section_type)
        if location in overridden:
            raise BadOverride(f"{overridden[location]}: {fault}") from error
        raise BadInput(f"{path}: {format_location(location)}: {fault}", code="bad-config") from error


def _parse_toml(path: Path) -> dict[str, Any]:
    text = ""
    try:
        return tomllib.loads(text := path.read_text("utf-8-sig") if os.path.lexists(path) else "")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}: line {line} is not UTF-8. Save it as UTF-8.", code="bad-config") from error
    except (OSError, ValueError, RecursionError) as error:
        raise BadInput(f"{path}: {error}{_hint_for_pasted_text(text)}", code="bad-config") from error


def _hint_for_pasted_text(text: str) -> str:
    """Return a hint to append to a syntax error, if the text looks as if it was copied from a web page."""
    if re.search(r"(?m)^```", text):
        return ". Remove the ``` lines, which are Markdown."
    if re.search("=\\s*[\u201c\u2018]", text):
        return '. Type straight quotes (") in place of curly ones.'
    return ". Type a space in place of each no-break space." if "\u00a0" in text else ""
