"""The inbox page, and the forms that decide approvals, questions and proposals."""

from starlette.responses import Response

from remit.control import dashboard, inbox
from remit.control.approval.repairs import find_remedies_by_run
from remit.control.learning.manifests import write_to_manifest
from remit.control.proposals import decide as proposals
from remit.control.queries import inspect, paging
from remit.control.runs import decide
from remit.http.errors import to_http_status
from remit.model.errors import BadInput, Forbidden, NotFound, Refused
from remit.model.notices import UNDISMISSABLE_KINDS
from remit.model.proposal import Action
from remit.model.task import State
from remit.web.page_request import PageRequest, redirect
from remit.web.routing import PageRouter

router = PageRouter()

_PAGE_SIZE = 25


@router.get("/inbox")
def notices(request: PageRequest) -> Response:
    listing = paging.list_notices(request.session, request.window(_PAGE_SIZE), dismissed_too=bool(request.query("all")))
    # What waits for a decision comes first, however much has arrived since.
    undecided = [] if request.query("cursor") else dashboard.list_undecided(request.session, _PAGE_SIZE)
    shown = [*undecided, *(notice for notice in listing.items if notice not in undecided)]
    run_remedies = find_remedies_by_run(request.session, {notice.run_id for notice in listing.items if notice.run_id})
    return request.render(
        "inbox.html",
        listing=listing,
        notices=shown,
        kinds_to_decide=UNDISMISSABLE_KINDS,
        settlements=dashboard.describe_settlements(request.session, shown),
        remedies=run_remedies,
        unconfirmed=inspect.find_unconfirmed(request.session, shown),
        recoverable=dashboard.find_recoverable(request.session, {notice.run_id for notice in shown if notice.run_id}),
        trouble_count=0 if shown else dashboard.count_troubled_tasks(request.session),
    )


@router.post("/inbox/read")
def mark_read(request: PageRequest) -> Response:
    """Dismiss the notices that the page showed, and not any that have arrived since."""
    inbox.dismiss(request.session, request.form.getlist("notice"))
    return redirect("/inbox")


@router.post("/runs/{target}/allow")
def allow(request: PageRequest) -> Response:
    return redirect(f"/runs/{decide.allow(request.session, request.target).id}")


@router.post("/runs/{target}/reject")
def reject(request: PageRequest) -> Response:
    return redirect(f"/runs/{decide.reject(request.session, request.target).id}")


@router.post("/questions/{target}")
def answer(request: PageRequest) -> Response:
    """Answer an agent's question. The path names its notice, since the run may have gone on to ask another."""
    try:
        return redirect(f"/runs/{decide.answer(request.session, request.target, request.field('answer')).id}")
    except (BadInput, Refused) as error:
        fault = "That question is no longer open." if isinstance(error, NotFound) else error.message
        return request.render("answer.html", to_http_status(error), question=request.target, fault=fault)


@router.get("/proposals/{target}")
def proposal(request: PageRequest) -> Response:
    examined = proposals.examine_proposal(request.session, request.target)
    return request.render("proposal.html", examined=examined, manifest_fault=None)


@router.post("/proposals/{target}/allow")
def allow_proposal(request: PageRequest) -> Response:
    decided = proposals.allow_proposal(request.session, request.target, request.field("basis"))
    task = decided.task
    if request.field("write_manifest"):
        try:
            write_to_manifest(request.session, task.id, task.revision.number)
        except (Refused, Forbidden) as error:
            examined = proposals.examine_proposal(request.session, request.target)
            return request.render("proposal.html", examined=examined, manifest_fault=error.message)
    if decided.proposal.action is Action.CONFINE and task.state is State.DRAFT:
        return redirect(f"/tasks/{task.id}/review")
    return redirect(f"/tasks/{task.id}", "allowed")


@router.post("/proposals/{target}/reject")
def reject_proposal(request: PageRequest) -> Response:
    proposals.reject_proposal(request.session, request.target)
    return redirect("/inbox", "rejected")
