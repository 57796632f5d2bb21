"""The half of a sign-in that travels in the address, as /~KEY/tasks.

A browser sends a host's cookies to each of its ports, so any other server on localhost gets Remit's. The key is known
only to Remit's own pages, and the cookie is worthless without it. Handlers and templates use plain paths: the key is
taken off each request and put into each answer here.
"""

import re

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_KEYED = re.compile(r"/~([0-9a-f]{1,64})(/.*)?", re.DOTALL)
# Any other text on a page has its quotes escaped, so only an attribute can match.
_OWN_PATH = re.compile(rb'( (?:href|action|formaction|data-poll)=")(?=/(?!static/|api/))')


class PageKeyMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if found := _KEYED.fullmatch(scope["path"]):
            scope = {**scope, "path": found[2] or "/", "remit.page_key": found[1]}
        await self._app(scope, receive, send)


def key_of(request: Request) -> str:
    """Empty if the address has none."""
    return str(request.scope.get("remit.page_key", ""))


def keyed(path: str, key: str) -> str:
    return f"/~{key}{path}"


def with_key(response: Response, key: str) -> Response:
    """With the key in its redirect, or in its links and forms."""
    if not key:
        return response
    if response.headers.get("location", "").startswith("/"):
        response.headers["location"] = keyed(response.headers["location"], key)
    elif response.media_type == "text/html" and not isinstance(response, StreamingResponse):
        response.body = _OWN_PATH.sub(rb"\1" + keyed("", key).encode(), response.body)
        response.headers["content-length"] = str(len(response.body))
    return response
