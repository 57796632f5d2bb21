"""The latest deliveries in the settings, the page of all of them, and Resend."""

from typing import Any

from starlette.responses import Response

from remit.control import deliveries
from remit.control.queries import paging
from remit.model.delivery import DeliveryStatus
from remit.web.page_request import PageRequest
from remit.web.pages.settings.page import form_route, return_to_section, router, section

_SHOWN_IN_SETTINGS = 5
_PAGE_SIZE = 50


@section("deliveries", 30)
def load(request: PageRequest) -> dict[str, Any]:
    dead = deliveries.list_deliveries(request.session, _SHOWN_IN_SETTINGS, dead_only=True)
    latest = deliveries.list_deliveries(request.session, _SHOWN_IN_SETTINGS)
    return {
        "deliveries": [*dead, *(each for each in latest if each.status is not DeliveryStatus.DEAD)],
        "has_dead": dead,
    }


@router.get("/settings/deliveries")
def list_all(request: PageRequest) -> Response:
    status = next((each for each in DeliveryStatus if each == request.query("status")), None)
    listing = paging.list_deliveries(request.session, request.window(_PAGE_SIZE), status)
    return request.render("deliveries.html", listing=listing, chosen=status)


@form_route("/settings/deliveries/{target}/resend", "deliveries")
def resend(request: PageRequest) -> Response:
    deliveries.resend(request.session, [request.target])
    return return_to_section("deliveries", "resent")


@form_route("/settings/deliveries/resend", "deliveries")
def resend_all(request: PageRequest) -> Response:
    deliveries.resend(request.session, None)
    return return_to_section("deliveries", "all-resent")
