"""The page for reviewing and approving many drafts at once, each with the rights that it requests."""

from collections.abc import Sequence

from starlette.responses import Response

from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.approval.review import build_reviews
from remit.control.queries import paging
from remit.http.errors import to_http_status
from remit.model.errors import BadInput, Refused
from remit.model.task import State, Task
from remit.web.page_request import PageRequest, redirect
from remit.web.pages.review import CHANGED_NOTICE
from remit.web.routing import PageRouter

router = PageRouter()

_PAGE_SIZE = 50


@router.get("/review")
def review_many(request: PageRequest) -> Response:
    return _render_drafts(request)


@router.post("/review")
def approve_many(request: PageRequest) -> Response:
    fingerprints = dict(box.partition(":")[::2] for box in request.form.getlist("seen")[:_PAGE_SIZE])
    if not fingerprints:
        return _render_drafts(request, 400, "Tick the tasks that you approve.")
    try:
        offered = make_offers(request.session, list(fingerprints), GrantTerms(), in_bulk=True)
        if changed := [offer.task.name for offer in offered if offer.fingerprint != fingerprints.get(offer.task.id)]:
            return _render_drafts(request, 409, f"{', '.join(changed)}: {CHANGED_NOTICE}")
        approved = approve(request.session, offered, enable=request.field("do") == "enable")
    except (BadInput, Refused) as error:
        return _render_drafts(request, to_http_status(error), error.message)
    if paused := [task for task in approved if task.paused_for]:
        return _render_drafts(request, paused=paused)
    return redirect("/", "approved")


def _render_drafts(
    request: PageRequest, status: int = 200, notice: str | None = None, paused: Sequence[Task] = ()
) -> Response:
    listing, offered = paging.list_tasks(request.session, request.window(_PAGE_SIZE), State.DRAFT), []
    ids, faults = [overview.task.id for overview in listing.items], dict[str, str]()
    try:
        offered = make_offers(request.session, ids, GrantTerms())
    except (BadInput, Refused):
        for task in (overview.task for overview in listing.items):  # one task's fault must not hide the others
            try:
                offered += make_offers(request.session, [task.id], GrantTerms())
            except (BadInput, Refused) as error:
                faults[task.name] = error.message
    draft_reviews = list(build_reviews(request.session, offered))
    return request.render(
        "review_many.html", status, reviews=draft_reviews, listing=listing, faults=faults, notice=notice, paused=paused
    )
