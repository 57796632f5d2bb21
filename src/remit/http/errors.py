"""Errors as HTTP answers."""

import json
import math
from collections.abc import Iterable

from starlette.responses import Response

from remit.model.errors import BadInput, Forbidden, NotFound, RemitError, TooLarge, TooMany, Unauthenticated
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


def status_of(error: RemitError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 409)


def error_response(error: RemitError) -> Response:
    response = problem(status_of(error), error.code, error.message)
    if isinstance(error, TooMany):
        response.headers["Retry-After"] = str(math.ceil(error.retry_after))
    if isinstance(error, Unauthenticated):
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def wrong_method(allowed: Iterable[str], advice: str = "") -> Response:
    methods = ", ".join(allowed)
    response = problem(405, "wrong-method", advice or f"This route takes {methods}.")
    response.headers["Allow"] = methods
    return response


def problem(status: int, code: str, message: str) -> Response:
    return Response(error_json(code, message), status, media_type="application/json")


def error_json(code: str, message: str) -> str:
    return json.dumps({"error": {"code": code, "message": message}})
