"""Reviewing and approving many drafts at once, as they stand."""

from collections.abc import Sequence

from starlette.responses import Response

from remit.control.approval.approve import Terms, approve, offers
from remit.control.approval.review import reviews
from remit.control.queries import paging
from remit.http.errors import to_http_status
from remit.model.errors import BadInput, Refused
from remit.model.task import State, Task
from remit.web.page_request import PageRequest, go_to
from remit.web.pages.review import CHANGED
from remit.web.routing import PageRouter

site = PageRouter()

_AT_ONCE = 50


@site.get("/review")
def review_many(visit: PageRequest) -> Response:
    return _many(visit)


@site.post("/review")
def approve_many(visit: PageRequest) -> Response:
    seen = dict(each.partition(":")[::2] for each in visit.form.getlist("seen")[:_AT_ONCE])
    if not seen:
        return _many(visit, 400, "Tick the tasks that you approve.")
    try:
        offered = offers(visit.session, list(seen), Terms(), in_bulk=True)
        if changed := [each.task.name for each in offered if each.fingerprint != seen.get(each.task.id)]:
            return _many(visit, 409, f"{', '.join(changed)}: {CHANGED}")
        approved = approve(visit.session, offered, enable=visit.field("do") == "enable")
    except (BadInput, Refused) as error:
        return _many(visit, to_http_status(error), error.message)
    if paused := [task for task in approved if task.paused_for]:
        return _many(visit, paused=paused)
    return go_to("/", "approved")


def _many(visit: PageRequest, status: int = 200, notice: str | None = None, paused: Sequence[Task] = ()) -> Response:
    listing, offered = paging.tasks(visit.session, visit.window(_AT_ONCE), State.DRAFT), []
    ids, faults = [each.task.id for each in listing.items], dict[str, str]()
    try:
        offered = offers(visit.session, ids, Terms())
    except (BadInput, Refused):
        for task in (each.task for each in listing.items):  # one task's fault must not hide the others
            try:
                offered += offers(visit.session, [task.id], Terms())
            except (BadInput, Refused) as error:
                faults[task.name] = error.message
    found = list(reviews(visit.session, offered))
    return visit.render(
        "review_many.html", status, reviews=found, listing=listing, faults=faults, notice=notice, paused=paused
    )
