"""From a request's bytes to values that any store can hold. No message quotes a value, which may be a secret."""

import json
import math
from collections import Counter
from collections.abc import Collection
from typing import Annotated, Any

from fastapi.exceptions import RequestValidationError
from pydantic import BeforeValidator, ConfigDict, Field, ValidationError
from starlette.requests import Request

from remit.model.errors import BadInput
from remit.model.limits import LIST_ITEMS
from remit.model.text.spelling import did_you_mean
from remit.model.text.storable import is_storable
from remit.validation import Section, dotted, first_fault

_DEPTH = 32
_DIGITS = 18
_TOO_DEEP = f"The body is nested more than {_DEPTH} deep."

Names = Annotated[list[str], Field(default_factory=list, max_length=LIST_ITEMS)]
_Port = Annotated[
    str,
    BeforeValidator(
        lambda port: str(port) if isinstance(port, int | float) else port, json_schema_input_type=int | str
    ),
]
Ports = Annotated[list[_Port], Field(default_factory=list, max_length=LIST_ITEMS)]
"""Each a number or its text."""


class Body(Section):
    model_config = ConfigDict(strict=True, use_attribute_docstrings=True)


def check_address(request: Request, known: Collection[str]) -> None:
    """A misspelt parameter is refused, or a guard that the caller relies on would go unenforced."""
    given = request.query_params.multi_items()
    if not is_storable(request.scope["path"] + "".join(value for _, value in given)):
        raise BadInput("The address holds a NUL.")
    for name, count in Counter(name for name, _ in given).items():
        if name not in known:
            hint = did_you_mean(name, known, f"This route takes {', '.join(known) or 'none'}.")
            raise BadInput(f"The query has an unknown parameter, {name[:80]!r}. {hint}")
        if count > 1:
            raise BadInput(f"The query gives {name} more than once.")


def parse(raw: bytes) -> dict[str, Any]:
    """As JSON, whatever type it claims: `curl -d` claims a form. No body at all is an empty object."""
    try:
        text = raw.decode("utf-8-sig").strip() or "{}"
        found = json.loads(text, object_pairs_hook=_object, parse_int=_whole, parse_float=_real, parse_constant=_real)
    except UnicodeDecodeError:
        raise BadInput("The body is not UTF-8.") from None
    except json.JSONDecodeError as error:
        raise BadInput(f"The body is not JSON: see line {error.lineno}, column {error.colno}.") from None
    except RecursionError:
        raise BadInput(_TOO_DEEP) from None
    if not isinstance(found, dict):
        raise BadInput("The body must be a JSON object.")
    _check(found, 1)
    return found


def validated(found: dict[str, Any], kind: type[Body] | None) -> Body | None:
    if kind is None:
        if found:
            raise BadInput("This route takes no body.")
        return None
    try:
        return kind.model_validate(found)
    except ValidationError as error:
        location, fault = first_fault(error, kind)
        raise BadInput(f"{dotted(location)}: {fault}") from None


def refusal_of(error: RequestValidationError) -> BadInput:
    """For a fault in the path, the query or a header."""
    fault = error.errors()[0]
    wanted = "is required" if fault["type"] == "missing" else fault["msg"].replace("Input should", "must")
    return BadInput(f"{fault['loc'][-1]}: {wanted}.")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise BadInput("An object in the body has the same key twice.")
    return found


def _whole(text: str) -> int:
    if len(text) > _DIGITS:
        raise BadInput(f"A number in the body has more than {_DIGITS} digits.")
    return int(text)


def _real(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise BadInput("A number in the body is not finite.")
    return number


def _check(value: Any, depth: int) -> None:
    if isinstance(value, str) and not is_storable(value):
        raise BadInput("Text in the body holds a NUL, or half of a surrogate pair.")
    if isinstance(value, dict | list):
        if depth > _DEPTH:
            raise BadInput(_TOO_DEEP)
        for each in (*value, *value.values()) if isinstance(value, dict) else value:
            _check(each, depth + 1)
