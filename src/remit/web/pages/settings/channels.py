"""The channels in the settings."""

from typing import Any

from starlette.responses import Response

from remit.control import channels
from remit.http.errors import to_http_status
from remit.model.errors import BadInput, Refused
from remit.web.page_request import PageRequest
from remit.web.pages.settings.page import form_route, render_settings, return_to_section, router, section


@section("channels", 20)
def load(request: PageRequest) -> dict[str, Any]:
    try:
        listed, fault = channels.list_channels(request.session), None
    except BadInput as error:  # a fault in the config must not take the halt switch away
        listed, fault = [], error.message
    return {
        "channels": listed,
        "config_fault": fault,
        "default_channel": channels.get_default(request.session),
        "channel_to_replace": request.query("replace_channel")
        or (request.field("replace") and request.field("channel_name")),
    }


@form_route("/settings/channels/add", "add-channel")
def add_channel(request: PageRequest) -> Response:
    name = request.field("channel_name").strip().lower()
    try:
        added = channels.add(
            request.session,
            name,
            request.field("address"),
            as_default=bool(request.field("default")),
            shared=bool(request.field("shared")),
            replacing=bool(request.field("replace")),
        )
    except Refused as error:
        if error.code != "channel-exists":
            raise
        fault = f"You already have a channel {name}, and nothing was changed. To replace its address, enter it again."
        return render_settings(request, to_http_status(error), errors={"add-channel": fault}, channel_to_replace=name)
    if added.test_error:
        fault = f"The channel {name} is saved, but the test did not reach it. " + added.test_error
        return render_settings(request, errors={"add-channel": fault}, channel_to_replace=name)
    return return_to_section("pairings" if added.needs_pairing else "channels", "added")


@form_route("/settings/channels", "channels")
def try_channel(request: PageRequest) -> Response:
    channels.send_test_message(request.session, request.field("channel"))
    return return_to_section("channels", "tested")


@form_route("/settings/channels/default", "channels")
def choose_default(request: PageRequest) -> Response:
    chosen = channels.set_default(request.session, request.field("default_channel") or None)
    return return_to_section("channels", "default" if chosen else "no-default")


@router.get("/settings/channels/{target}/remove")
def confirm_remove_channel(request: PageRequest) -> Response:
    status = channels.find(request.session, request.target)
    channels.require_removable(request.session, status.channel)
    return request.render("remove_channel.html", entry=status)


@form_route("/settings/channels/{target}/remove", "channels")
def remove_channel(request: PageRequest) -> Response:
    channels.remove(request.session, request.target)
    return return_to_section("channels", "removed")
