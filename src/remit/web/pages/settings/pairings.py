"""The paired chat accounts in the settings."""

from typing import Any

from starlette.responses import Response

from remit.control.bots import pairing
from remit.model.channels.pairing import CODE_MINUTES
from remit.model.errors import BadInput
from remit.web.page_request import PageRequest
from remit.web.pages.settings.page import form_route, render_settings, return_to_section, section


@section("pairings", 25)
def load(request: PageRequest) -> dict[str, Any]:
    try:
        pairings, pairable = pairing.list_pairings(request.session), pairing.list_pairable_channels(request.session)
    except BadInput:  # the channels' section shows a fault in the config
        pairings, pairable = [], {}
    return {"pairings": pairings, "pairable": pairable, "pairing_code": None, "code_minutes": CODE_MINUTES}


@form_route("/settings/pairings", "pairings")
def create_code(request: PageRequest) -> Response:
    session, channel = request.session, request.field("channel")
    is_paired = any(status.pairing.channel == channel for status in pairing.list_pairings(session))
    # Someone who comes back from the chat and reloads sends this form again.
    if is_paired and channel not in pairing.list_pairable_channels(session):
        return return_to_section("pairings", "paired")
    return render_settings(request, pairing_code=pairing.create_own_code(session, channel))


@form_route("/settings/pairings/remove", "pairings")
def unpair(request: PageRequest) -> Response:
    pairing.unpair(request.session, request.field("channel"))
    return return_to_section("pairings", "unpaired")
