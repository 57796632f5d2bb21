"""The inbox, and deciding what waits in it."""

from starlette.responses import Response

from remit.control import dashboard, inbox
from remit.control.approval.repairs import remedies
from remit.control.proposals import decide as proposals
from remit.control.queries import paging
from remit.control.runs import decide
from remit.http.errors import to_http_status
from remit.model.errors import BadInput, NotFound, Refused
from remit.model.notices import STAY_UNTIL_DECIDED
from remit.web.page_request import PageRequest, go_to
from remit.web.routing import PageRouter

site = PageRouter()

_AT_ONCE = 25


@site.get("/inbox")
def notices(visit: PageRequest) -> Response:
    listing = paging.notices(visit.session, visit.window(_AT_ONCE), dismissed_too=bool(visit.query("all")))
    # What waits for a decision comes first, however much has arrived since.
    first = [] if visit.query("cursor") else dashboard.undecided(visit.session, _AT_ONCE)
    shown = [*first, *(each for each in listing.items if each not in first)]
    offered = remedies(visit.session, {each.run_id for each in listing.items if each.run_id})
    return visit.render("inbox.html", listing=listing, notices=shown, stay=STAY_UNTIL_DECIDED, remedies=offered)


@site.post("/inbox/read")
def mark_read(visit: PageRequest) -> Response:
    """Those that the page showed, and not any that have come since."""
    inbox.dismiss(visit.session, visit.form.getlist("notice"))
    return go_to("/inbox")


@site.post("/runs/{target}/allow")
def allow(visit: PageRequest) -> Response:
    return go_to(f"/runs/{decide.allow(visit.session, visit.target).id}")


@site.post("/runs/{target}/reject")
def reject(visit: PageRequest) -> Response:
    return go_to(f"/runs/{decide.reject(visit.session, visit.target).id}")


@site.post("/questions/{target}")
def answer(visit: PageRequest) -> Response:
    """By the question's notice, and not its run, which may have gone on to ask another."""
    try:
        return go_to(f"/runs/{decide.answer(visit.session, visit.target, visit.field('answer')).id}")
    except (BadInput, Refused) as error:
        fault = "That question is no longer open." if isinstance(error, NotFound) else error.message
        return visit.render("answer.html", to_http_status(error), question=visit.target, fault=fault)


@site.get("/proposals/{target}")
def proposal(visit: PageRequest) -> Response:
    return visit.render("proposal.html", examined=proposals.examine(visit.session, visit.target))


@site.post("/proposals/{target}/allow")
def allow_proposal(visit: PageRequest) -> Response:
    return go_to(f"/tasks/{proposals.allow(visit.session, visit.target, visit.field('basis')).task.id}", "allowed")


@site.post("/proposals/{target}/reject")
def reject_proposal(visit: PageRequest) -> Response:
    proposals.reject(visit.session, visit.target)
    return go_to("/inbox", "rejected")
