"""Whatever goes wrong is answered in one form."""

import logging

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from remit.api.parsing import refusal_of
from remit.http.errors import error_response, problem, wrong_method
from remit.model.errors import RemitError

log = logging.getLogger(__name__)


def install(app: FastAPI) -> None:
    app.exception_handler(RemitError)(_refused)
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(HTTPException)(_unrouted)
    app.add_middleware(_LastResort)


async def _refused(_: Request, error: RemitError) -> Response:
    return error_response(error)


async def _invalid(_: Request, error: RequestValidationError) -> Response:
    return error_response(refusal_of(error))


async def _unrouted(request: Request, error: HTTPException) -> Response:
    if error.status_code != 405:
        code = "not-found" if error.status_code == 404 else "bad-input"
        return problem(error.status_code, code, f"{error.detail}. The routes are listed at /api/v1/docs")
    here = [each for each in iter_route_contexts(request.app.routes) if each.path_regex.match(request.scope["path"])]
    methods = {method for each in here for method in each.methods or ()}
    return wrong_method(sorted(methods | ({"HEAD"} if "GET" in methods else set())))


class _LastResort:
    """Not a handler, after which Starlette raises the error again and the connection is dropped."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def send_noting(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            await self._app(scope, receive, send_noting)
        except Exception:
            if has_begun:
                raise
            log.exception("%s %s failed.", scope["method"], getattr(scope.get("route"), "path", "/api"))
            response = problem(500, "internal", "Remit met an internal error. Its log has the details.")
            await response(scope, receive, send)
