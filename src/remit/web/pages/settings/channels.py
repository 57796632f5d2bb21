"""The channels in the settings."""

from typing import Any

from starlette.responses import Response

from remit.control import channels
from remit.model.errors import BadInput
from remit.web.page_request import PageRequest, redirect
from remit.web.pages.settings.page import form_route, section


@section("channels", 20)
def load(request: PageRequest) -> dict[str, Any]:
    try:
        return {"channels": {each.channel.name: each.channel.description for each in channels.list_channels(request.session)}, "config_fault": None}
    except BadInput as error:  # a fault in the config must not take the halt switch away
        return {"channels": {}, "config_fault": error.message}


@form_route("/settings/channels", "channels")
def try_channel(request: PageRequest) -> Response:
    channels.send_test_message(request.session, request.field("channel"))
    return redirect("/settings", "channel-tested")
