"""Parses and checks a request's URL and JSON body, allowing only values that any store can hold.

No error message quotes a value, which may be a secret.
"""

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
from remit.model.parameters import ParameterValue
from remit.model.text.spelling import did_you_mean
from remit.model.text.storable import is_storable
from remit.validation import Section, first_fault, format_location

_MAX_DEPTH = 32
_MAX_DIGITS = 18
_TOO_DEEP = f"The body is nested more than {_MAX_DEPTH} deep."

Names = Annotated[list[str], Field(default_factory=list, max_length=LIST_ITEMS)]
_Port = Annotated[
    str,
    BeforeValidator(
        lambda port: str(port) if isinstance(port, int | float) else port, json_schema_input_type=int | str
    ),
]
Ports = Annotated[list[_Port], Field(default_factory=list, max_length=LIST_ITEMS)]
"""A list of ports, each given as a number or as text."""


def _require_scalar(value: Any) -> Any:
    if not isinstance(value, ParameterValue):
        raise ValueError("must be text, a number, true or false.")
    return value


ParameterValues = Annotated[
    dict[str, Annotated[ParameterValue, BeforeValidator(_require_scalar)]], Field(default_factory=dict)
]


# The base of all request bodies. The reference shows their docstrings, and those of their fields.
class Body(Section):
    model_config = ConfigDict(strict=True, use_attribute_docstrings=True, defer_build=False)


def check_url(request: Request, known: Collection[str]) -> None:
    """Refuse a URL that holds a NUL, or a query parameter that is unknown or repeated.

    If a misspelt parameter were ignored, a guard that the caller relies on would go unenforced.
    """
    query = request.query_params.multi_items()
    if not is_storable(request.scope["path"] + "".join(value for _, value in query)):
        raise BadInput("The address holds a NUL.")
    for name, count in Counter(name for name, _ in query).items():
        if name not in known:
            hint = did_you_mean(name, known, f"This route takes {', '.join(known) or 'none'}.")
            raise BadInput(f"The query has an unknown parameter, {name[:80]!r}. {hint}")
        if count > 1:
            raise BadInput(f"The query gives {name} more than once.")


def parse_body(raw: bytes) -> dict[str, Any]:
    """Parse a body as a JSON object, whatever type it claims, since `curl -d` claims a form. No body counts as `{}`."""
    try:
        text = raw.decode("utf-8-sig").strip() or "{}"
        fields = json.loads(
            text,
            object_pairs_hook=_build_object,
            parse_int=_parse_int,
            parse_float=_parse_float,
            parse_constant=_parse_float,
        )
    except UnicodeDecodeError:
        raise BadInput("The body is not UTF-8.") from None
    except json.JSONDecodeError as error:
        raise BadInput(f"The body is not JSON: see line {error.lineno}, column {error.colno}.") from None
    except RecursionError:
        raise BadInput(_TOO_DEEP) from None
    if not isinstance(fields, dict):
        raise BadInput("The body must be a JSON object.")
    _check_text_and_depth(fields, 1)
    return fields


def validate_body(fields: dict[str, Any], body_type: type[Body] | None) -> Body | None:
    """Check a parsed body against the route's type of body, which is None for a route that takes none."""
    if body_type is None:
        if fields:
            raise BadInput("This route takes no body.")
        return None
    try:
        return body_type.model_validate(fields)
    except ValidationError as error:
        location, fault = first_fault(error, body_type)
        raise BadInput(f"{format_location(location)}: {fault}") from None


def to_bad_input(error: RequestValidationError) -> BadInput:
    """Reword FastAPI's complaint about the path, the query or a header as Remit's own error."""
    fault = error.errors()[0]
    wanted = "is required" if fault["type"] == "missing" else fault["msg"].replace("Input should", "must")
    return BadInput(f"{fault['loc'][-1]}: {wanted}.")


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise BadInput("An object in the body has the same key twice.")
    return fields


def _parse_int(text: str) -> int:
    if len(text) > _MAX_DIGITS:
        raise BadInput(f"A number in the body has more than {_MAX_DIGITS} digits.")
    return int(text)


def _parse_float(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise BadInput("A number in the body is not finite.")
    return number


def _check_text_and_depth(value: Any, depth: int) -> None:
    if isinstance(value, str) and not is_storable(value):
        raise BadInput("Text in the body holds a NUL, or half of a surrogate pair.")
    if isinstance(value, dict | list):
        if depth > _MAX_DEPTH:
            raise BadInput(_TOO_DEEP)
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            _check_text_and_depth(item, depth + 1)
