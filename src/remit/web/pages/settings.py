"""The halt switch, secrets, tokens and channels."""

from collections.abc import Callable

from starlette.responses import Response

from remit.control import deliveries, halt, secrets
from remit.control.accounts import signing_in, tokens
from remit.control.approval.approve import read_expiry
from remit.http.errors import to_http_status
from remit.http.service import get_service
from remit.model.access.actor import Scope
from remit.model.errors import BadInput, Refused, Unauthenticated
from remit.web.page_request import PageRequest, go_to
from remit.web.routing import Handler, PageRouter

site = PageRouter()


@site.get("/settings")
def show(visit: PageRequest) -> Response:
    return _settings(visit)


def _settings(
    visit: PageRequest,
    status: int = 200,
    *,
    errors: dict[str, str] | None = None,
    issued: tokens.Issued | None = None,
    link: str | None = None,
) -> Response:
    session, errors = visit.session, errors or {}
    try:
        channels = deliveries.channels(session)
    except BadInput as error:  # a fault in the config must not take the halt switch away
        channels, errors = {}, errors | {"channels": error.message}
    return visit.render(
        "settings.html",
        status,
        secrets=secrets.listed(session),
        tokens=[each.token for each in tokens.list_own(session)],
        scopes=[scope for scope in Scope if session.actor.holds(scope)],
        channels=channels,
        errors=errors,
        issued=issued,
        link=link,
    )


def _action(path: str, section: str) -> Callable[[Handler], Handler]:
    """Its fault is shown in its own section, with what was typed."""

    def register(handler: Handler) -> Handler:
        def guarded(visit: PageRequest) -> Response:
            try:
                return handler(visit)
            except Unauthenticated:
                raise
            except (BadInput, Refused) as error:
                return _settings(visit, to_http_status(error), errors={section: error.message})

        return site.post(path)(guarded)

    return register


@_action("/settings/halt", "halt")
def stop_everything(visit: PageRequest) -> Response:
    halt.halt(visit.session, visit.field("reason").strip() or None)
    return go_to("/settings")


@_action("/settings/lift", "halt")
def lift(visit: PageRequest) -> Response:
    halt.lift(visit.session)
    return go_to("/settings", "lifted")


@_action("/settings/secrets", "secrets")
def set_secret(visit: PageRequest) -> Response:
    secrets.put(visit.session, visit.field("secret").strip(), visit.field("value").removesuffix("\n"))
    return go_to("/settings", "secret-set")


@site.get("/settings/secrets/{target}/delete")
def confirm_deleting(visit: PageRequest) -> Response:
    return visit.render("delete_secret.html", found=secrets.find(visit.session, visit.target))


@_action("/settings/secrets/{target}/delete", "secrets")
def delete_secret(visit: PageRequest) -> Response:
    secrets.delete(visit.session, visit.target)
    return go_to("/settings", "secret-deleted")


@_action("/settings/tokens", "tokens")
def create_token(visit: PageRequest) -> Response:
    expires = read_expiry(visit.field("expires").strip() or None)
    issued = tokens.create_own(visit.session, visit.field("token"), visit.form.getlist("scope"), expires)
    return _settings(visit, issued=issued)


@_action("/settings/tokens/{target}/revoke", "tokens")
def revoke_token(visit: PageRequest) -> Response:
    tokens.revoke_own(visit.session, visit.target)
    return go_to("/settings", "token-revoked")


@_action("/settings/link", "tokens")
def make_link(visit: PageRequest) -> Response:
    return _settings(visit, link=signing_in.link(visit.session, url=get_service(visit.request).url))


@_action("/settings/channels", "channels")
def try_channel(visit: PageRequest) -> Response:
    deliveries.try_channel(visit.session, visit.field("channel"))
    return go_to("/settings", "channel-tested")
