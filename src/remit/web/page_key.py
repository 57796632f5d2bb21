"""Handles the page key, the half of a sign-in's credential that travels in the address, as in /~KEY/tasks.

A browser sends a host's cookies to each of its ports, so any other server on localhost gets Remit's. The key is known
only to Remit's own pages, and the cookie is worthless without it. Handlers and templates use plain paths: this module
takes the key off each request and puts it into each response.
"""

import re

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_KEYED_PATH = re.compile(r"/~([0-9a-f]{1,64})(/.*)?", re.DOTALL)
# Any other text on a page has its quotes escaped, so only an attribute can match.
_LOCAL_LINK = re.compile(rb'( (?:href|action|formaction|data-poll)=")(?=/(?!static/|api/))')


class PageKeyMiddleware:
    """Moves the page key from a request's path to its ASGI scope, before routing."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if match := _KEYED_PATH.fullmatch(scope["path"]):
            scope = {**scope, "path": match[2] or "/", "remit.page_key": match[1]}
        await self._app(scope, receive, send)


def get_page_key(request: Request) -> str:
    """Return a request's page key, or "" if its address has none."""
    return str(request.scope.get("remit.page_key", ""))


def prefix_path(path: str, key: str) -> str:
    return f"/~{key}{path}"


def add_page_key(response: Response, key: str) -> Response:
    """Add the page key to a response's redirect, or to the links and forms in its HTML."""
    if not key:
        return response
    if response.headers.get("location", "").startswith("/"):
        response.headers["location"] = prefix_path(response.headers["location"], key)
    elif response.media_type == "text/html" and not isinstance(response, StreamingResponse):
        response.body = _LOCAL_LINK.sub(rb"\1" + prefix_path("", key).encode(), response.body)
        response.headers["content-length"] = str(len(response.body))
    return response
