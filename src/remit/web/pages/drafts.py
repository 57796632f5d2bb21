"""The page for reviewing and approving many drafts at once, each with the rights that it requests."""

from collections.abc import Collection

from starlette.responses import RedirectResponse, Response

from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.approval.draft_pages import review_drafts
from remit.control.approval.offer import fingerprint_offers
from remit.control.queries import inspect
from remit.http.errors import to_http_status
from remit.model.errors import BadInput, Refused
from remit.model.task import State
from remit.web.page_request import PageRequest, build_url, parse_whole_number
from remit.web.routing import PageRouter

router = PageRouter()

_PAGE_SIZE = 50
_MOST_NAMED = 50


@router.get("/review")
def review_many(request: PageRequest) -> Response:
    """Show a page of drafts. After an approval, the query says what came of it."""
    return _render_drafts(request)


@router.post("/review")
def approve_many(request: PageRequest) -> Response:
    """Approve the ticked tasks. A box's value is its tasks' ids, and the fingerprint of what was shown for them."""
    boxes = (box.partition(":") for box in request.form.getlist("seen"))
    fingerprints = {tuple(ids.split(",")): fingerprint for ids, _, fingerprint in boxes}
    if not fingerprints:
        return _render_drafts(request, 400, "Tick the tasks that you approve.")
    ticked, enable = [task_id for ids in fingerprints for task_id in ids], request.field("do") == "enable"
    try:
        offers = {offer.task.id: offer for offer in make_offers(request.session, ticked, GrantTerms(), in_bulk=True)}
        stale = [
            task_id
            for ids, fingerprint in fingerprints.items()
            if fingerprint_offers(offers[each] for each in ids if each in offers) != fingerprint
            for task_id in ids
        ]
        if stale:
            names = [offers[task_id].task.name for task_id in stale if task_id in offers]
            changed = f"{', '.join(names)} {'have' if names[1:] else 'has'} changed since you loaded this page"
            return _render_drafts(request, 409, f"{changed}, so nothing was approved.", stale)
        approved = approve(request.session, list(offers.values()), enable=enable)
    except (BadInput, Refused) as error:
        return _render_drafts(request, to_http_status(error), error.message + " Nothing was approved.")
    stopped = [task.id for task in approved if task.paused_for or (enable and task.state is not State.ENABLED)]
    enabled = len(approved) - len(stopped) if enable else None
    return RedirectResponse(
        build_url("/review", approved=len(approved), enabled=enabled, stopped=stopped[:_MOST_NAMED]), 303
    )


def _render_drafts(
    request: PageRequest, status: int = 200, notice: str | None = None, stale: Collection[str] = ()
) -> Response:
    counts = {name: parse_whole_number(text) for name in ("approved", "enabled") if (text := request.query(name))}
    named = request.http.query_params.getlist("stopped")[:_MOST_NAMED]
    return request.render(
        "review_many.html",
        status,
        page=review_drafts(request.session, request.window(_PAGE_SIZE)),
        notice=notice,
        ticked=set(request.form.getlist("seen")),
        stale=set(stale),
        counts=counts,
        stopped=[inspect.get_task(request.session, task_id).task for task_id in named],
    )
