"""The page of one run, live or finished, with its downloads and its forms to cancel, reply and undo."""

from starlette.responses import Response, StreamingResponse

from remit.control import dashboard, documents
from remit.control.approval.repairs import find_remedies
from remit.control.learning import one_run
from remit.control.queries import chains, inspect, paging
from remit.control.runs import reply, run_actions, undo
from remit.http.downloads import attachment_headers, download_response
from remit.http.errors import to_http_status
from remit.manifest.writer import to_yaml
from remit.model.errors import BadInput, Refused
from remit.model.messages.wording import describe_verify
from remit.model.parameters import format_values
from remit.web.page_request import PageRequest, parse_whole_number, redirect
from remit.web.routing import PageRouter
from remit.web.transcript import read_transcript_page, stream_as_text

router = PageRouter()


@router.get("/runs/{target}")
def show_run(request: PageRequest) -> Response:
    return _render_run(request)


def _render_run(request: PageRequest, reply_fault: BadInput | Refused | None = None) -> Response:
    session = request.session
    receipt = inspect.get_receipt(session, request.target)
    run, page_number = receipt.run, request.query("page")
    definition = paging.get_revision(session, run.task_id, run.revision).definition
    return request.render(
        "run.html",
        to_http_status(reply_fault) if reply_fault else 200,
        can_reply=reply.can_reply(session, run),
        reply_fault=reply_fault and reply_fault.message,
        verify=run.outcome and describe_verify(run.outcome),
        receipt=receipt,
        run=run,
        parameters=format_values(run.extras.parameters),
        is_agent=definition.is_agent,
        tried=to_yaml(definition.to_json()) if run.is_trial else None,
        question=dashboard.find_open_question(session, run),
        recoverable=dashboard.find_recoverable(session, [run.id]).get(run.id),
        timeline=documents.timeline(receipt),
        chain=chains.get_run_tree(session, run.id),
        page=read_transcript_page(
            inspect.open_transcript(session, run), parse_whole_number(page_number) if page_number else None
        ),
        learning=one_run.get_learning_result(session, run.id) if run.is_learning else None,
        undone=undo.find_last_undo(session, run),
        remedies=find_remedies(inspect.get_task(session, run.task_id).task, run),
        is_abandoned=run.status.is_live and inspect.is_abandoned(session, run.id),
    )


@router.get("/runs/{target}/transcript")
def transcript(request: PageRequest) -> Response:
    run = inspect.get_receipt(request.session, request.target).run
    text = stream_as_text(inspect.open_transcript(request.session, run))
    return StreamingResponse(text, headers=attachment_headers(f"{run.task}-{run.id}.txt"), media_type="text/plain")


@router.get("/runs/{target}/artifact")
def artifact(request: PageRequest) -> Response:
    return download_response(
        *inspect.get_artifact(request.session, request.target, request.http.query_params.get("name", ""))
    )


@router.post("/runs/{target}/cancel")
def cancel(request: PageRequest) -> Response:
    return redirect(f"/runs/{run_actions.cancel(request.session, request.target).id}")


@router.post("/runs/{target}/reply")
def send_reply(request: PageRequest) -> Response:
    try:
        return redirect(f"/runs/{reply.reply_to_run(request.session, request.target, request.field('reply')).id}")
    except (BadInput, Refused) as error:
        return _render_run(request, error)  # which keeps what was typed


@router.get("/runs/{target}/undo")
def plan_undo(request: PageRequest) -> Response:
    return _render_undo(request, undo.plan_undo(request.session, request.target), is_done=False)


@router.post("/runs/{target}/undo")
def carry_out_undo(request: PageRequest) -> Response:
    return _render_undo(request, undo.undo_run(request.session, request.target), is_done=True)


def _render_undo(request: PageRequest, result: undo.UndoResult, *, is_done: bool) -> Response:
    undone = undo.find_last_undo(request.session, result.run)
    return request.render("undo.html", undoing=result, undone=undone, is_done=is_done)
