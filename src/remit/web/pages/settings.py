"""The settings page: the halt switch, secrets, tokens and channels."""

from collections.abc import Callable

from starlette.responses import Response

from remit.control import deliveries, halt, secrets
from remit.control.accounts import signing_in, tokens
from remit.control.approval.approve import parse_expiry
from remit.http.errors import to_http_status
from remit.http.service import get_service
from remit.model.access.actor import Scope
from remit.model.errors import BadInput, Refused, Unauthenticated
from remit.web.page_request import PageRequest, redirect
from remit.web.routing import Handler, PageRouter

router = PageRouter()


@router.get("/settings")
def show(request: PageRequest) -> Response:
    return _render_settings(request)


def _render_settings(
    request: PageRequest,
    status: int = 200,
    *,
    errors: dict[str, str] | None = None,
    issued: tokens.IssuedToken | None = None,
    link: str | None = None,
) -> Response:
    session, errors = request.session, errors or {}
    try:
        channels = deliveries.list_channels(session)
    except BadInput as error:  # a fault in the config must not take the halt switch away
        channels, errors = {}, errors | {"channels": error.message}
    return request.render(
        "settings.html",
        status,
        secrets=secrets.list_secrets(session),
        tokens=[entry.token for entry in tokens.list_own(session)],
        scopes=[scope for scope in Scope if session.actor.has_scope(scope)],
        channels=channels,
        errors=errors,
        issued=issued,
        link=link,
    )


def _form_route(path: str, section: str) -> Callable[[Handler], Handler]:
    """Register a form's handler, so that its error is shown in its `section` of the page, with what was typed."""

    def register(handler: Handler) -> Handler:
        def guarded(request: PageRequest) -> Response:
            try:
                return handler(request)
            except Unauthenticated:
                raise
            except (BadInput, Refused) as error:
                return _render_settings(request, to_http_status(error), errors={section: error.message})

        return router.post(path)(guarded)

    return register


@_form_route("/settings/halt", "halt")
def halt_everything(request: PageRequest) -> Response:
    halt.halt(request.session, request.field("reason").strip() or None)
    return redirect("/settings")


@_form_route("/settings/lift", "halt")
def lift_halt(request: PageRequest) -> Response:
    halt.lift(request.session)
    return redirect("/settings", "lifted")


@_form_route("/settings/secrets", "secrets")
def set_secret(request: PageRequest) -> Response:
    secrets.put(request.session, request.field("secret").strip(), request.field("value").removesuffix("\n"))
    return redirect("/settings", "secret-set")


@router.get("/settings/secrets/{target}/delete")
def confirm_delete_secret(request: PageRequest) -> Response:
    return request.render("delete_secret.html", entry=secrets.find(request.session, request.target))


@_form_route("/settings/secrets/{target}/delete", "secrets")
def delete_secret(request: PageRequest) -> Response:
    secrets.delete(request.session, request.target)
    return redirect("/settings", "secret-deleted")


@_form_route("/settings/tokens", "tokens")
def create_token(request: PageRequest) -> Response:
    expires = parse_expiry(request.field("expires").strip() or None)
    issued = tokens.create_own(request.session, request.field("token"), request.form.getlist("scope"), expires)
    return _render_settings(request, issued=issued)


@_form_route("/settings/tokens/{target}/revoke", "tokens")
def revoke_token(request: PageRequest) -> Response:
    tokens.revoke_own(request.session, request.target)
    return redirect("/settings", "token-revoked")


@_form_route("/settings/link", "tokens")
def make_sign_in_link(request: PageRequest) -> Response:
    return _render_settings(request, link=signing_in.create_link(request.session, url=get_service(request.http).url))


@_form_route("/settings/channels", "channels")
def try_channel(request: PageRequest) -> Response:
    deliveries.send_test_message(request.session, request.field("channel"))
    return redirect("/settings", "channel-tested")
