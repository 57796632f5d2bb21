"""What needs me, what is running, what is next, and every task."""

from starlette.responses import Response

from remit.control import dashboard
from remit.control.queries import paging
from remit.model.task import State
from remit.web.page_request import PageRequest
from remit.web.routing import PageRouter

site = PageRouter()

_TASKS, _STRIP = 50, 12


@site.get("/")
def overview(visit: PageRequest) -> Response:
    session, state = visit.session, next((each for each in State if each == visit.query("state")), None)
    listing = paging.tasks(session, visit.window(_TASKS), state, visit.query("q"))
    strips = dashboard.recent_statuses(session, [each.task.id for each in listing.items], _STRIP)
    glance = dashboard.glance(session)
    return visit.render(
        "overview.html",
        glance=glance,
        listing=listing,
        strips=strips,
        strip_places=_STRIP,
        state=state,
        states=list(State),
    )


@site.get("/pulse")
def pulse(visit: PageRequest) -> Response:
    """For a page that does not change by itself, and must still tell the truth about the scheduler."""
    return visit.render("base.html")
