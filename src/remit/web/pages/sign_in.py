"""Signing in and out."""

from starlette.requests import Request
from starlette.responses import Response

from remit.control.accounts import signing_in
from remit.http.errors import to_http_status
from remit.http.service import get_service
from remit.model.errors import RemitError
from remit.web.page_key import keyed
from remit.web.page_request import PageRequest, go_to
from remit.web.rendering import html
from remit.web.routing import PageRouter, cookie_name

site = PageRouter()


def sign_in(request: Request) -> Response:
    service, link = get_service(request), request.query_params.get("link")
    if not link or request.method != "GET":
        return html("sign_in.html")
    try:
        browser = signing_in.sign_in(service.store, service.home, link, request.cookies.get(cookie_name(service), ""))
    except RemitError as error:
        return html("sign_in.html", to_http_status(error), message=error.message)
    response, life = go_to(keyed("/", browser.key)), int(signing_in.BROWSER_LIFE.total_seconds())
    is_secure = service.url.startswith("https:")
    if browser.is_new:
        response.set_cookie(cookie_name(service), browser.cookie, life, secure=is_secure, httponly=True, samesite="lax")
    return response


@site.post("/sign-out")
def sign_out(visit: PageRequest) -> Response:
    signing_in.sign_out(visit.session)
    response = go_to("/sign-in")
    response.delete_cookie(cookie_name(get_service(visit.request)))
    return response
