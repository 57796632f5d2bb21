"""Renders the settings page from its sections, and shows the error of a form in that form's section."""

from collections.abc import Callable
from typing import Any

from starlette.responses import RedirectResponse, Response

from remit.http.errors import to_http_status
from remit.model.access.actor import Scope
from remit.model.errors import BadInput, Refused, Unauthenticated
from remit.web.page_request import PageRequest, build_url
from remit.web.routing import Handler, PageRouter

Loader = Callable[[PageRequest], dict[str, Any]]

router = PageRouter()
_SECTIONS: dict[str, tuple[int, Loader]] = {}


def section(name: str, position: int) -> Callable[[Loader], Loader]:
    """Register the function that gives the values for `templates/settings/NAME.html`. Lower positions come first."""

    def register(load: Loader) -> Loader:
        _SECTIONS[name] = position, load
        return load

    return register


def form_route(path: str, section_name: str) -> Callable[[Handler], Handler]:
    """Register a form's handler, so that its error is shown in its section of the page, with what was typed."""

    def register(handler: Handler) -> Handler:
        def guarded(request: PageRequest) -> Response:
            try:
                return handler(request)
            except Unauthenticated:
                raise
            except (BadInput, Refused) as error:
                return render_settings(request, to_http_status(error), errors={section_name: error.message})

        return router.post(path)(guarded)

    return register


def return_to_section(name: str, done: str) -> Response:
    """Redirect to a section after its form. `done` names one of the section's confirmations, for it to show."""
    return RedirectResponse(f"{build_url('/settings', **{name: done})}#{name}", 303)


def render_settings(request: PageRequest, status: int = 200, **given: Any) -> Response:
    """Render the whole page. What is `given` takes the place of a section's value of the same name."""
    names = sorted(_SECTIONS, key=lambda name: _SECTIONS[name][0])
    scopes = [scope for scope in Scope if request.session.actor.has_scope(scope)]
    values = {"sections": names, "scopes": scopes, "errors": {}}
    for name in names:
        values |= _SECTIONS[name][1](request)
    return request.render("settings.html", status, **values | given)


@router.get("/settings")
def show(request: PageRequest) -> Response:
    return render_settings(request)
