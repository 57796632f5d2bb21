"""Answers every failure in the API, FastAPI's own too, with the same JSON error document."""

import logging

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from remit.api.parsing import to_bad_input
from remit.http.errors import error_response, problem_response, wrong_method_response
from remit.model.errors import RemitError

log = logging.getLogger(__name__)


def install_handlers(app: FastAPI) -> None:
    app.exception_handler(RemitError)(_handle_remit_error)
    app.exception_handler(RequestValidationError)(_handle_invalid_parameter)
    app.exception_handler(HTTPException)(_handle_http_exception)
    app.add_middleware(_InternalErrorMiddleware)


async def _handle_remit_error(_: Request, error: RemitError) -> Response:
    return error_response(error)


async def _handle_invalid_parameter(_: Request, error: RequestValidationError) -> Response:
    return error_response(to_bad_input(error))


async def _handle_http_exception(request: Request, error: HTTPException) -> Response:
    if error.status_code != 405:
        code = "not-found" if error.status_code == 404 else "bad-input"
        return problem_response(error.status_code, code, f"{error.detail}. The routes are listed at /api/v1/docs")
    routes = [
        route for route in iter_route_contexts(request.app.routes) if route.path_regex.match(request.scope["path"])
    ]
    methods = {method for route in routes for method in route.methods or ()}
    return wrong_method_response(sorted(methods | ({"HEAD"} if "GET" in methods else set())))


class _InternalErrorMiddleware:
    """Logs an unexpected exception and answers 500.

    An exception handler would not do: after one, Starlette raises the error again and the connection is dropped.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_response_started = False

        async def send_and_note(message: Message) -> None:
            nonlocal has_response_started
            has_response_started = True
            await send(message)

        try:
            await self._app(scope, receive, send_and_note)
        except Exception:
            if has_response_started:
                raise
            log.exception("%s %s failed.", scope["method"], getattr(scope.get("route"), "path", "/api"))
            response = problem_response(500, "internal", "Remit met an internal error. Its log has the details.")
            await response(scope, receive, send)
