"""Routes requests to the pages' handlers, after checking the sign-in and each form's CSRF token."""

import hashlib
import hmac
from collections.abc import Callable
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from remit.control.accounts.signing_in import join_credential
from remit.http.bodies import read_body
from remit.http.errors import to_http_status
from remit.http.service import Service, get_service
from remit.model.access.tokens import TokenKind
from remit.model.errors import BadInput, Forbidden, RemitError, Unauthenticated
from remit.web.page_key import add_page_key, get_page_key
from remit.web.page_request import Form, PageRequest
from remit.web.rendering import render_html

Handler = Callable[[PageRequest], Response]

_MAX_FORM_FIELDS = 2_000


class PageRouter:
    """Collects the routes of pages that need a sign-in, through the decorators `get` and `post`."""

    def __init__(self) -> None:
        self.routes: list[Route] = []

    def get(self, path: str) -> Callable[[Handler], Handler]:
        return self._route(path, "GET", is_change=False)

    def post(self, path: str, *, is_change: bool = True) -> Callable[[Handler], Handler]:
        """Register a form's handler. Unless `is_change` is false, each request counts against the limit on changes."""
        return self._route(path, "POST", is_change=is_change)

    def _route(self, path: str, method: str, *, is_change: bool) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            async def endpoint(request: Request) -> Response:
                return await _handle(request, handler, is_change=is_change)

            self.routes.append(Route(path, endpoint, methods=[method]))
            return handler

        return register


def cookie_name(service: Service) -> str:
    """Return the name of this home's cookie. Cookies are shared between ports, and a machine may serve two homes."""
    return f"remit-{hashlib.sha256(bytes(service.home.root)).hexdigest()[:8]}"


async def _handle(request: Request, handler: Handler, *, is_change: bool) -> Response:
    """Authenticate a request, check its form, and call the handler on a thread. A RemitError becomes a page."""
    service, page_request = get_service(request), None
    key = get_page_key(request)
    credential = join_credential(request.cookies.get(cookie_name(service), ""), key)
    try:
        page_request = PageRequest(
            request, await run_in_threadpool(service.session, credential, TokenKind.BROWSER), credential
        )
        if request.method == "POST":
            page_request.form = _parse_form(body := await read_body(request))
            if not hmac.compare_digest(page_request.field("csrf").encode(), page_request.csrf.encode()):
                raise Forbidden("That form did not come from this sign-in. Load the page again.", code="forgery")
            if is_change:
                service.charge(page_request.session.actor.owner, len(body))
        return add_page_key(await run_in_threadpool(handler, page_request), key)
    except Unauthenticated:
        return render_html("sign_in.html", 401, may_retry_with_key=request.method == "GET")
    except RemitError as error:
        if page_request is None or to_http_status(error) >= 500:
            return add_page_key(render_html("bare_error.html", to_http_status(error), message=error.message), key)
        return add_page_key(
            await run_in_threadpool(page_request.render, "error.html", to_http_status(error), error=error), key
        )


def _parse_form(body: bytes) -> Form:
    try:
        pairs = parse_qsl(body.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MAX_FORM_FIELDS)
    except ValueError as error:
        raise BadInput("That form could not be read.") from error
    # A browser sends every line end as CRLF, whatever was in the box.
    return Form([(name, value.replace("\r\n", "\n")) for name, value in pairs])
