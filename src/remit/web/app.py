"""Assembles the pages' routes and static files into one ASGI application."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from remit.web.assets import serve_asset
from remit.web.page_key import PageKeyMiddleware, add_page_key, get_page_key
from remit.web.pages import (
    drafts,
    duplicate,
    edit,
    history,
    inbox,
    learn,
    notes,
    overview,
    rename,
    review,
    run,
    settings,
    sign_in,
    start,
    task,
    timeline,
    trial,
)
from remit.web.rendering import render_html

ROUTERS = [
    module.router
    for module in (
        overview,
        edit,
        review,
        drafts,
        task,
        start,
        trial,
        learn,
        notes,
        rename,
        duplicate,
        run,
        inbox,
        history,
        timeline,
        settings,
        sign_in,
    )
]


def build() -> ASGIApp:
    public_routes = [Route("/static/{name}", serve_asset), Route("/sign-in", sign_in.sign_in)]
    routes = [*public_routes, *(route for router in ROUTERS for route in router.routes)]
    return Starlette(
        routes=routes,
        middleware=[Middleware(PageKeyMiddleware)],
        exception_handlers={HTTPException: _render_not_found, Exception: _render_server_error},
    )


def _render_not_found(request: Request, error: Exception) -> Response:
    status = error.status_code if isinstance(error, HTTPException) else 404
    return add_page_key(render_html("bare_error.html", status, message="There is no such page."), get_page_key(request))


def _render_server_error(_: Request, __: Exception) -> Response:
    return render_html("bare_error.html", 500, message="Remit met an error of its own. The server's log has it.")
