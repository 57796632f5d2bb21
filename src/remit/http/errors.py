"""Turns Remit's errors into HTTP statuses and JSON error responses."""

import json
import math
from collections.abc import Iterable

from starlette.responses import Response

from remit.model.errors import (
    BadInput,
    Forbidden,
    NotFound,
    RemitError,
    TooLarge,
    TooMany,
    Unauthenticated,
    error_document,
)
from remit.store import StoreDamaged, StoreUnavailable

_STATUSES: dict[type[RemitError], int] = {
    NotFound: 404,
    TooLarge: 413,
    BadInput: 400,
    Unauthenticated: 401,
    Forbidden: 403,
    TooMany: 429,
    StoreUnavailable: 503,
    StoreDamaged: 503,
}


def to_http_status(error: RemitError) -> int:
    """Choose an error's HTTP status. Any without a status of its own is a refusal in the present state, 409."""
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 409)


def error_response(error: RemitError) -> Response:
    response = problem_response(to_http_status(error), error.code, error.message)
    if isinstance(error, TooMany):
        response.headers["Retry-After"] = str(math.ceil(error.retry_after))
    if isinstance(error, Unauthenticated):
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def wrong_method_response(allowed: Iterable[str], message: str = "") -> Response:
    """Answer 405, naming the methods that are allowed."""
    methods = ", ".join(allowed)
    response = problem_response(405, "wrong-method", message or f"This route takes {methods}.")
    response.headers["Allow"] = methods
    return response


def problem_response(status: int, code: str, message: str) -> Response:
    """Answer with an error document, for a failure that has no `RemitError`."""
    return Response(error_json(code, message), status, media_type="application/json")


def error_json(code: str, message: str) -> str:
    return json.dumps(error_document(code, message))
