"""The tokens and signed-in browsers in the settings."""

from typing import Any

from starlette.responses import Response

from remit.control.accounts import signing_in, tokens
from remit.control.approval.approve import parse_expiry
from remit.http.service import get_service
from remit.web.page_request import PageRequest, redirect
from remit.web.pages.settings.page import form_route, render_settings, section


@section("tokens", 60)
def load(request: PageRequest) -> dict[str, Any]:
    return {"tokens": [entry.token for entry in tokens.list_own(request.session)]}


@form_route("/settings/tokens", "tokens")
def create_token(request: PageRequest) -> Response:
    expires = parse_expiry(request.field("expires").strip() or None)
    issued = tokens.create_own(request.session, request.field("token"), request.form.getlist("scope"), expires)
    return render_settings(request, issued=issued)


@form_route("/settings/tokens/{target}/revoke", "tokens")
def revoke_token(request: PageRequest) -> Response:
    tokens.revoke_own(request.session, request.target)
    return redirect("/settings", "token-revoked")


@form_route("/settings/link", "tokens")
def make_sign_in_link(request: PageRequest) -> Response:
    return render_settings(request, link=signing_in.create_link(request.session, url=get_service(request.http).url))
