"""All the pages, and their files."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from remit.web.assets import serve_asset
from remit.web.page_key import PageKeyMiddleware, key_of, with_key
from remit.web.pages import drafts, edit, history, inbox, overview, review, run, settings, sign_in, task
from remit.web.rendering import html

SITES = [each.site for each in (overview, edit, review, drafts, task, run, inbox, history, settings, sign_in)]


def build() -> ASGIApp:
    open_to_all = [Route("/static/{name}", serve_asset), Route("/sign-in", sign_in.sign_in)]
    routes = [*open_to_all, *(route for site in SITES for route in site.routes)]
    return Starlette(
        routes=routes,
        middleware=[Middleware(PageKeyMiddleware)],
        exception_handlers={HTTPException: _no_such_page, Exception: _own_fault},
    )


def _no_such_page(request: Request, error: Exception) -> Response:
    status = error.status_code if isinstance(error, HTTPException) else 404
    return with_key(html("trouble.html", status, message="There is no such page."), key_of(request))


def _own_fault(_: Request, __: Exception) -> Response:
    return html("trouble.html", 500, message="Remit met an error of its own. The server's log has it.")
