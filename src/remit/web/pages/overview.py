"""The home page: what needs attention, what is running, what is next, and the list of tasks."""

from starlette.responses import Response

from remit.control import dashboard
from remit.control.queries import paging
from remit.model.task import State
from remit.web.page_request import PageRequest
from remit.web.routing import PageRouter
from remit.web.task_templates import load_templates

router = PageRouter()

_PAGE_SIZE, _RECENT_RUNS = 50, 12


@router.get("/")
def overview(request: PageRequest) -> Response:
    session, state = request.session, next((option for option in State if option == request.query("state")), None)
    needs_you = request.query("state") == "needs-you"
    listing = paging.list_tasks(session, request.window(_PAGE_SIZE), state, request.query("q"), needs_you=needs_you)
    strips = dashboard.get_recent_statuses(session, [item.task.id for item in listing.items], _RECENT_RUNS)
    glance = dashboard.get_summary(session)
    return request.render(
        "overview.html",
        glance=glance,
        listing=listing,
        strips=strips,
        strip_length=_RECENT_RUNS,
        state=state,
        needs_you=needs_you,
        states=list(State),
        templates=load_templates().values(),
    )


@router.get("/pulse")
def pulse(request: PageRequest) -> Response:
    """Render only the layout, which pages with no live content poll for their banners and unread count."""
    return request.render("base.html")
