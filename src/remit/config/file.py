"""From the file, and the variables that override it, to checked sections."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from remit.model.errors import BadInput
from remit.validation import Location, Section, dotted, first_fault

S = TypeVar("S", bound=Section)

_OVERRIDES = {"REMIT_SANDBOX": ("sandbox", "use"), "REMIT_MODEL": ("agent", "model")}


class BadOverride(BadInput):
    """A bad value in one of the environment variables that override the config file."""

    code = "bad-config"


def read(path: Path, shape: type[S]) -> S:
    """A file that is not there is an empty one."""
    return checked(_tables_in(path), path, shape)


def checked(data: dict[str, Any], path: Path, shape: type[S]) -> S:
    overridden: dict[Location, str] = {
        place: variable for variable, place in _OVERRIDES.items() if os.environ.get(variable)
    }
    for variable in overridden.values():
        section, key = _OVERRIDES[variable]
        if isinstance(data.setdefault(section, {}), dict):
            data[section][key] = os.environ[variable]
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        location, fault = first_fault(error, shape)
        if location in overridden:
            raise BadOverride(f"{overridden[location]}: {fault}") from error
        raise BadInput(f"{path}: {dotted(location)}: {fault}", code="bad-config") from error


def _tables_in(path: Path) -> dict[str, Any]:
    text = ""
    try:
        return tomllib.loads(text := path.read_text("utf-8-sig") if os.path.lexists(path) else "")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}: line {line} is not UTF-8. Save it as UTF-8.", code="bad-config") from error
    except (OSError, ValueError, RecursionError) as error:
        raise BadInput(f"{path}: {error}{_pasted(text)}", code="bad-config") from error


def _pasted(text: str) -> str:
    """What comes along when a file is copied from a page."""
    if re.search(r"(?m)^```", text):
        return ". Remove the ``` lines, which are Markdown."
    if re.search("=\\s*[\u201c\u2018]", text):
        return '. Type straight quotes (") in place of curly ones.'
    return ". Type a space in place of each no-break space." if "\u00a0" in text else ""
