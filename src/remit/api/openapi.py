"""Builds the OpenAPI document: FastAPI's own, with the errors, scopes and headers that `GuardedRoute` adds."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.routing import iter_route_contexts

from remit.api import idempotency
from remit.api.routing import GuardedRoute, RoutePolicy
from remit.api.shapes.derive import derive_shape
from remit.model.errors import ErrorDocument
from remit.model.limits import KEY_CHARS

INTRODUCTION = (
    "Send a token as `Authorization: Bearer TOKEN`. To make one: `remit token create NAME --scope schedule.read`. "
    "Bodies are JSON. A list is newest first unless it says otherwise. Every failure is an `Error`."
)
_SCHEMAS = "#/components/schemas/"
_BEARER = {"type": "http", "scheme": "bearer", "description": "A route names the scope that it needs. `admin` has all."}
_ERROR_CONTENT = {"application/json": {"schema": {"$ref": f"{_SCHEMAS}Error"}}}
_ERROR_STATUSES = {
    "400": "Bad input",
    "401": "No token, or one that is not good",
    "403": "Not for this token, this person or this origin",
    "404": "There is no such thing, or it is another owner's",
    "409": "Refused in the present state",
    "413": "The body is too large",
    "429": "Too many; see Retry-After",
    "503": "The store cannot be used just now",
}
_IDEMPOTENCY_PARAMETER = {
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
            for status, meaning in _ERROR_STATUSES.items():
                operation["responses"].setdefault(status, {"description": meaning}).setdefault(
                    "content", _ERROR_CONTENT
                )
            if isinstance(route.original_route, GuardedRoute):
                _describe_policy(operation, route.original_route.policy)
                if route.body_field:
                    fields = route.body_field.field_info.annotation.model_fields.values()
                    operation["requestBody"]["required"] = any(field.is_required() for field in fields)
    components = document["components"]
    error = derive_shape(ErrorDocument).model_json_schema(ref_template=_SCHEMAS + "{model}")
    schemas = components["schemas"] | error.pop("$defs") | {"Error": error}
    components["schemas"] = {name: schemas[name] for name in sorted(schemas) if not name.endswith("ValidationError")}
    components["securitySchemes"] = {"bearer": _BEARER}
    return document


def _describe_policy(operation: dict[str, Any], policy: RoutePolicy) -> None:
    operation["security"] = [{"bearer": [policy.scope.value] if policy.scope else []}]
    parameters = operation.setdefault("parameters", [])
    for parameter in parameters:
        # A URL or a header has no way to say null.
        if choices := parameter["schema"].pop("anyOf", None):
            parameter["schema"] |= choices[0]
    if policy.is_change and policy.repeat != "own":
        parameters.append(_IDEMPOTENCY_PARAMETER)
