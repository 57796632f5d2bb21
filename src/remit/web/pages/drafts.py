"""The page for reviewing and approving many drafts at once, each with the rights that it requests."""

from collections.abc import Sequence

from starlette.responses import Response

from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.approval.draft_pages import review_drafts
from remit.control.approval.offer import fingerprint_offers
from remit.http.errors import to_http_status
from remit.model.errors import BadInput, Refused
from remit.model.task import Task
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
    """Approve the ticked tasks. A box's value is its tasks' ids, and the fingerprint of what was shown for them."""
    boxes = (box.partition(":") for box in request.form.getlist("seen"))
    fingerprints = {tuple(ids.split(",")): fingerprint for ids, _, fingerprint in boxes}
    if not fingerprints:
        return _render_drafts(request, 400, "Tick the tasks that you approve.")
    try:
        ticked = list(dict.fromkeys(task_id for ids in fingerprints for task_id in ids))
        offered = make_offers(request.session, ticked, GrantTerms(), in_bulk=True)
        by_id = {offer.task.id: offer for offer in offered}
        for ids, fingerprint in fingerprints.items():
            offers = [by_id[task_id] for task_id in ids if task_id in by_id]
            if len(offers) < len(ids) or fingerprint_offers(offers) != fingerprint:
                names = ", ".join(offer.task.name for offer in offers)
                return _render_drafts(request, 409, f"{names}: {CHANGED_NOTICE}")
        approved = approve(request.session, offered, enable=request.field("do") == "enable")
    except (BadInput, Refused) as error:
        return _render_drafts(request, to_http_status(error), error.message)
    if paused := [task for task in approved if task.paused_for]:
        return _render_drafts(request, paused=paused)
    return redirect("/", "approved")


def _render_drafts(
    request: PageRequest, status: int = 200, notice: str | None = None, paused: Sequence[Task] = ()
) -> Response:
    page = review_drafts(request.session, request.window(_PAGE_SIZE))
    return request.render("review_many.html", status, page=page, notice=notice, paused=paused)
