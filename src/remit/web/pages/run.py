"""One run: live, and then its receipt."""

from starlette.responses import Response, StreamingResponse

from remit.control import dashboard, documents
from remit.control.approval.repairs import remedies_for
from remit.control.queries import chains, inspect, paging
from remit.control.runs import start_cancel, undo
from remit.http.downloads import attachment_headers, download_response
from remit.web.page_request import PageRequest, go_to, whole_number
from remit.web.routing import PageRouter
from remit.web.transcript import as_text, sheet_of

site = PageRouter()


@site.get("/runs/{target}")
def run(visit: PageRequest) -> Response:
    session = visit.session
    receipt = inspect.receipt(session, visit.target)
    found, asked = receipt.run, visit.query("page")
    return visit.render(
        "run.html",
        receipt=receipt,
        run=found,
        is_agent=paging.revision(session, found.task_id, found.revision).definition.is_agent,
        question=dashboard.question_of(session, found),
        timeline=documents.timeline(receipt),
        chain=chains.of_runs(session, found.id),
        sheet=sheet_of(inspect.transcript(session, found), whole_number(asked) if asked else None),
        undone=undo.undone(session, found),
        remedies=remedies_for(inspect.task(session, found.task_id).task, found),
        is_abandoned=found.status.is_live and inspect.is_abandoned(session, found.id),
    )


@site.get("/runs/{target}/transcript")
def transcript(visit: PageRequest) -> Response:
    found = inspect.receipt(visit.session, visit.target).run
    text = as_text(inspect.transcript(visit.session, found))
    return StreamingResponse(text, headers=attachment_headers(f"{found.task}-{found.id}.txt"), media_type="text/plain")


@site.get("/runs/{target}/artifact")
def artifact(visit: PageRequest) -> Response:
    return download_response(*inspect.artifact(visit.session, visit.target, visit.request.query_params.get("name", "")))


@site.post("/runs/{target}/cancel")
def cancel(visit: PageRequest) -> Response:
    return go_to(f"/runs/{start_cancel.cancel(visit.session, visit.target).id}")


@site.get("/runs/{target}/undo")
def plan_undo(visit: PageRequest) -> Response:
    return visit.render("undo.html", undoing=undo.plan(visit.session, visit.target), is_done=False)


@site.post("/runs/{target}/undo")
def carry_out_undo(visit: PageRequest) -> Response:
    return visit.render("undo.html", undoing=undo.undo(visit.session, visit.target), is_done=True)
