"""The halt switch in the settings."""

from typing import Any

from starlette.responses import Response

from remit.control import halt
from remit.web.page_request import PageRequest, redirect
from remit.web.pages.settings.page import form_route, section


@section("halt", 10)
def load(_request: PageRequest) -> dict[str, Any]:
    return {}


@form_route("/settings/halt", "halt")
def halt_everything(request: PageRequest) -> Response:
    halt.halt(request.session, request.field("reason").strip() or None)
    return redirect("/settings")


@form_route("/settings/lift", "halt")
def lift_halt(request: PageRequest) -> Response:
    halt.lift(request.session)
    return redirect("/settings", "lifted")
