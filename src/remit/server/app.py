"""The root ASGI application, which routes each request to the API, MCP, the pages or monitoring."""

from importlib import import_module

import anyio
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from remit.http.errors import error_response
from remit.http.origins import check_origin
from remit.http.service import Service
from remit.model.errors import RemitError
from remit.server.monitoring import Monitoring

_SURFACES = {"api": "remit.api.app", "mcp": "remit.mcp.over_http"}
_PAGES = "remit.web.app"
_SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
"""Security headers, added to each response that does not set its own."""


class Application:
    """Checks a request's origin, passes it to the surface that its path names, and adds security headers.

    Each surface is imported on its first request, since MCP alone takes a second and 30 MiB.
    """

    def __init__(self, service: Service, *, scheduling: bool) -> None:
        self._service = service
        self._monitoring = Monitoring(service, scheduling=scheduling)
        self._surfaces: dict[str, ASGIApp] = {}
        self._loading = anyio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            check_origin(Headers(scope=scope), self._service.url)
        except RemitError as error:
            return await error_response(error)(scope, receive, send_with_headers)
        if scope["path"] in ("/healthz", "/metrics"):
            return await self._monitoring(scope, receive, send_with_headers)
        surface = await self._load_surface(_SURFACES.get(scope["path"].lstrip("/").partition("/")[0], _PAGES))
        return await surface({**scope, "remit.service": self._service}, receive, send_with_headers)

    async def _load_surface(self, module: str) -> ASGIApp:
        if module not in self._surfaces:
            async with self._loading:
                if module not in self._surfaces:
                    self._surfaces[module] = await anyio.to_thread.run_sync(lambda: import_module(module).build())
        return self._surfaces[module]
