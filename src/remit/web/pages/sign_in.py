"""Signs a browser in by a one-time link, and out again."""

import re

from starlette.requests import Request
from starlette.responses import Response

from remit.control.accounts import signing_in
from remit.http.errors import to_http_status
from remit.http.service import get_service
from remit.model.errors import RemitError
from remit.web.page_key import prefix_path
from remit.web.page_request import PageRequest, redirect
from remit.web.rendering import render_html
from remit.web.routing import PageRouter, cookie_name

router = PageRouter()

# A chat service fetches each link that is sent through it, to show a preview. That must not use the link up.
_LINK_PREVIEWERS = re.compile(
    "Slackbot|TelegramBot|Discordbot|Mattermost-Bot|SkypeUriPreview|WhatsApp/|facebookexternalhit|Twitterbot"
)


def sign_in(request: Request) -> Response:
    """Exchange a one-time link for a cookie and a page key. With no link, show how to get one."""
    service, link = get_service(request), request.query_params.get("link")
    if not link or request.method != "GET" or _LINK_PREVIEWERS.search(request.headers.get("user-agent", "")):
        return render_html("sign_in.html")
    try:
        browser = signing_in.sign_in(service.store, service.home, link, request.cookies.get(cookie_name(service), ""))
    except RemitError as error:
        return render_html("sign_in.html", to_http_status(error), message=error.message)
    response, max_age = redirect(prefix_path("/", browser.key)), int(signing_in.BROWSER_LIFE.total_seconds())
    is_secure = service.url.startswith("https:")
    if browser.is_new:
        response.set_cookie(
            cookie_name(service), browser.cookie, max_age, secure=is_secure, httponly=True, samesite="lax"
        )
    return response


@router.post("/sign-out")
def sign_out(request: PageRequest) -> Response:
    signing_in.sign_out(request.session)
    response = redirect("/sign-in")
    response.delete_cookie(cookie_name(get_service(request.http)))
    return response
