"""The page of one run, live or finished, with its downloads and its forms to cancel and undo."""

from starlette.responses import Response, StreamingResponse

from remit.control import dashboard, documents
from remit.control.approval.repairs import remedies_for
from remit.control.queries import chains, inspect, paging
from remit.control.runs import start_cancel, undo
from remit.http.downloads import attachment_headers, download_response
from remit.web.page_request import PageRequest, parse_whole_number, redirect
from remit.web.routing import PageRouter
from remit.web.transcript import sheet_of, stream_as_text

router = PageRouter()


@router.get("/runs/{target}")
def show_run(request: PageRequest) -> Response:
    session = request.session
    receipt = inspect.receipt(session, request.target)
    run, page_number = receipt.run, request.query("page")
    return request.render(
        "run.html",
        receipt=receipt,
        run=run,
        is_agent=paging.revision(session, run.task_id, run.revision).definition.is_agent,
        question=dashboard.question_of(session, run),
        timeline=documents.timeline(receipt),
        chain=chains.of_runs(session, run.id),
        page=sheet_of(inspect.transcript(session, run), parse_whole_number(page_number) if page_number else None),
        undone=undo.undone(session, run),
        remedies=remedies_for(inspect.task(session, run.task_id).task, run),
        is_abandoned=run.status.is_live and inspect.is_abandoned(session, run.id),
    )


@router.get("/runs/{target}/transcript")
def transcript(request: PageRequest) -> Response:
    run = inspect.receipt(request.session, request.target).run
    text = stream_as_text(inspect.transcript(request.session, run))
    return StreamingResponse(text, headers=attachment_headers(f"{run.task}-{run.id}.txt"), media_type="text/plain")


@router.get("/runs/{target}/artifact")
def artifact(request: PageRequest) -> Response:
    return download_response(
        *inspect.artifact(request.session, request.target, request.http.query_params.get("name", ""))
    )


@router.post("/runs/{target}/cancel")
def cancel(request: PageRequest) -> Response:
    return redirect(f"/runs/{start_cancel.cancel(request.session, request.target).id}")


@router.get("/runs/{target}/undo")
def plan_undo(request: PageRequest) -> Response:
    return request.render("undo.html", undoing=undo.plan(request.session, request.target), is_done=False)


@router.post("/runs/{target}/undo")
def carry_out_undo(request: PageRequest) -> Response:
    return request.render("undo.html", undoing=undo.undo(request.session, request.target), is_done=True)
