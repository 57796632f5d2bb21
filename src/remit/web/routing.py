"""What every page does before its handler: who is this, and did they really send that form?"""

import hashlib
import hmac
from collections.abc import Callable
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from remit.control.accounts.signing_in import credential_of
from remit.http.bodies import read_body
from remit.http.errors import to_http_status
from remit.http.service import Service, get_service
from remit.model.access.tokens import TokenKind
from remit.model.errors import BadInput, Forbidden, RemitError, Unauthenticated
from remit.web.page_key import key_of, with_key
from remit.web.page_request import Form, PageRequest
from remit.web.rendering import html

Handler = Callable[[PageRequest], Response]

_FORM_FIELDS = 2_000


class PageRouter:
    def __init__(self) -> None:
        self.routes: list[Route] = []

    def get(self, path: str) -> Callable[[Handler], Handler]:
        return self._route(path, "GET", changes=False)

    def post(self, path: str, *, changes: bool = True) -> Callable[[Handler], Handler]:
        return self._route(path, "POST", changes=changes)

    def _route(self, path: str, method: str, *, changes: bool) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            async def endpoint(request: Request) -> Response:
                return await answer(request, handler, changes=changes)

            self.routes.append(Route(path, endpoint, methods=[method]))
            return handler

        return register


def cookie_name(service: Service) -> str:
    """Browsers keep no cookies apart by port, and two homes may be served from one machine."""
    return f"remit-{hashlib.sha256(bytes(service.home.root)).hexdigest()[:8]}"


async def answer(request: Request, handler: Handler, *, changes: bool) -> Response:
    service, visit = get_service(request), None
    key = key_of(request)
    credential = credential_of(request.cookies.get(cookie_name(service), ""), key)
    try:
        visit = PageRequest(
            request, await run_in_threadpool(service.session, credential, TokenKind.BROWSER), credential
        )
        if request.method == "POST":
            visit.form = _form(body := await read_body(request))
            if not hmac.compare_digest(visit.field("csrf").encode(), visit.csrf.encode()):
                raise Forbidden("That form did not come from this sign-in. Load the page again.", code="forgery")
            if changes:
                service.charge(visit.session.actor.owner, len(body))
        return with_key(await run_in_threadpool(handler, visit), key)
    except Unauthenticated:
        return html("sign_in.html", 401, may_resume=request.method == "GET")
    except RemitError as error:
        if visit is None or to_http_status(error) >= 500:
            return with_key(html("trouble.html", to_http_status(error), message=error.message), key)
        return with_key(await run_in_threadpool(visit.render, "error.html", to_http_status(error), error=error), key)


def _form(body: bytes) -> Form:
    try:
        pairs = parse_qsl(body.decode(), keep_blank_values=True, errors="strict", max_num_fields=_FORM_FIELDS)
    except ValueError as error:
        raise BadInput("That form could not be read.") from error
    # A browser sends every line end as CRLF, whatever was in the box.
    return Form([(name, value.replace("\r\n", "\n")) for name, value in pairs])
