"""The OpenAPI document: FastAPI's, with what the guard in front of each route adds."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.routing import iter_route_contexts

from remit.api import idempotency
from remit.api.routing import Guarded, Rules
from remit.api.shapes.common import Error
from remit.model.limits import KEY_CHARS

INTRODUCTION = (
    "Send a token as `Authorization: Bearer TOKEN`. To make one: `remit token create NAME --scope schedule.read`. "
    "Bodies are JSON. A list is newest first unless it says otherwise. Every failure is an `Error`."
)
_SCHEMAS = "#/components/schemas/"
_BEARER = {"type": "http", "scheme": "bearer", "description": "A route names the scope that it needs. `admin` has all."}
_ERROR = {"application/json": {"schema": {"$ref": f"{_SCHEMAS}Error"}}}
_ERRORS = {
    "400": "Bad input",
    "401": "No token, or one that is not good",
    "403": "Not for this token, this person or this origin",
    "404": "There is no such thing, or it is another owner's",
    "409": "Refused in the present state",
    "413": "The body is too large",
    "429": "Too many; see Retry-After",
    "503": "The store cannot be used just now",
}
_KEY = {
    "name": idempotency.HEADER,
    "in": "header",
    "description": "A repeat within 24 hours is not carried out again.",
    "schema": {"type": "string", "minLength": 1, "maxLength": KEY_CHARS},
}


def describe(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(title=app.title, version=app.version, description=app.description, routes=app.routes)
    for route in iter_route_contexts(app.routes):
        for method in route.methods or () if route.include_in_schema else ():
            operation = document["paths"][route.path_format][method.lower()]
            operation["responses"].pop("422", None)
            for status, meaning in _ERRORS.items():
                operation["responses"].setdefault(status, {"description": meaning}).setdefault("content", _ERROR)
            if isinstance(route.original_route, Guarded):
                _add_rules(operation, route.original_route.rules)
                if route.body_field:
                    fields = route.body_field.field_info.annotation.model_fields.values()
                    operation["requestBody"]["required"] = any(each.is_required() for each in fields)
    components, error = document["components"], Error.model_json_schema(ref_template=_SCHEMAS + "{model}")
    schemas = components["schemas"] | error.pop("$defs") | {"Error": error}
    components["schemas"] = {name: schemas[name] for name in sorted(schemas) if not name.endswith("ValidationError")}
    components["securitySchemes"] = {"bearer": _BEARER}
    return document


def _add_rules(operation: dict[str, Any], rules: Rules) -> None:
    operation["security"] = [{"bearer": [rules.scope.value] if rules.scope else []}]
    parameters = operation.setdefault("parameters", [])
    for parameter in parameters:
        # An address or a header has no way to say null.
        if choices := parameter["schema"].pop("anyOf", None):
            parameter["schema"] |= choices[0]
    if rules.changes and rules.repeat != "own":
        parameters.append(_KEY)
