"""Routes that start, list, cancel, decide on and undo runs."""

from typing import Annotated

from fastapi import Header, Query
from starlette.responses import Response

from remit.api import idempotency
from remit.api.paging import PageDocument, Paging, page_document
from remit.api.parsing import Body, ParameterValues
from remit.api.routing import Caller, Routes, RunId, TaskFilter, TaskName, json_response
from remit.api.shapes.derive import derive_change_shape
from remit.control import documents
from remit.control.disclosure import hide_error_details
from remit.control.documents.runs import RunDocument, RunTreeDocument, UndoingDocument
from remit.control.queries import chains, inspect, paging
from remit.control.runs import decide, reply, run_actions, undo
from remit.control.session import Session
from remit.model.errors import Refused
from remit.model.outcome import Status
from remit.model.run import Run

router = Routes("Runs")

_WHEN = "An instant, a date in the server's zone, `today`, `yesterday`, or a time ago such as `6h`."
_REPEATED_KEY = {
    200: {"model": derive_change_shape(RunDocument)[1], "description": "The run that this key started before"}
}


class Start(Body):
    missed: bool = False
    """Run its latest missed slot. That can be done once, so it takes no key."""
    parameters: ParameterValues
    """Values for the task's parameters, by name. Free text for an agent also needs the scope `grant.approve`."""


class Answer(Body):
    text: str


@router.declare(
    "POST /tasks/{task}/runs", run_actions.start, 201, repeat="own", responses=_REPEATED_KEY, document_type=RunDocument
)
def start_run(
    session: Caller,
    task: TaskName,
    body: Start,
    key: Annotated[
        str | None, Header(alias=idempotency.HEADER, description="The run's own key, kept for at least 7 days.")
    ] = None,
) -> Response:
    """Queues it for a worker and answers at once. A run that a guard turns away is `skipped`, with the reason."""
    with hide_error_details(session, task, of=Refused):
        run, is_new = run_actions.start(
            session, task, key=key, missed=body.missed, parameters=[*body.parameters.items()]
        )
    return json_response(_run_document(session, run), 201 if is_new else 200)


@router.declare("GET /runs", paging.list_runs)
def list_runs(
    session: Caller,
    window: Paging,
    task: TaskFilter = None,
    status: Status | None = None,
    failed: Annotated[bool, Query(description="Only those that are `failed`, `denied` or `ambiguous`.")] = False,
    since: Annotated[str | None, Query(description=f"Only those due from then on. {_WHEN}")] = None,
    until: Annotated[str | None, Query(description=f"Only those due before then, or on that day. {_WHEN}")] = None,
) -> PageDocument[RunDocument]:
    wanted = paging.parse_run_filter(session, status, since, until, failed=failed)
    return page_document(paging.list_runs(session, window, task, wanted), documents.receipt)


@router.declare("GET /runs/{run}", inspect.get_receipt)
def get_run(session: Caller, run: RunId) -> RunDocument:
    return documents.receipt(inspect.get_receipt(session, run))


@router.declare("GET /runs/{run}/receipt", inspect.get_receipt)
def get_receipt(session: Caller, run: RunId) -> RunDocument:
    """The same document as the run. Until `finished_at` is set, it is the story so far."""
    return get_run(session, run)


@router.declare("GET /runs/{run}/tree", chains.get_run_tree)
def get_run_tree(session: Caller, run: RunId) -> RunTreeDocument:
    """From the run that began its chain."""
    return documents.run_tree(chains.get_run_tree(session, run))


@router.declare("POST /runs/{run}/cancel", run_actions.cancel)
def cancel_run(session: Caller, run: RunId) -> RunDocument:
    """One that has started stays live until its worker has ended its processes."""
    return _run_document(session, run_actions.cancel(session, run))


@router.declare("POST /runs/{run}/allow", decide.allow)
def allow_run(session: Caller, run: RunId) -> RunDocument:
    """For a run that waits for approval, or whose requests to GitHub wait to be confirmed.

    If the run's id has been used to let it start, confirm with the id of the notice in the inbox.
    """
    return _run_document(session, decide.allow(session, run))


@router.declare("POST /runs/{run}/reject", decide.reject)
def reject_run(session: Caller, run: RunId) -> RunDocument:
    """A run that waits for approval is skipped. Requests to GitHub that wait to be confirmed are dropped."""
    return _run_document(session, decide.reject(session, run))


@router.declare("POST /runs/{run}/answer", decide.answer)
def answer_run(session: Caller, run: RunId, body: Answer) -> RunDocument:
    """For an agent that has asked a question."""
    return _run_document(session, decide.answer(session, run, body.text))


@router.declare("POST /runs/{run}/reply", reply.reply_to_run, 201)
def reply_to_run(session: Caller, run: RunId, body: Answer) -> RunDocument:
    """Queues a new run that continues an agent's finished one with this text, and answers at once with the new run.

    It answers 409 `live`, `pruned`, `stale-revision` or `no-conversation` for a run that cannot be continued.
    """
    with hide_error_details(session, run, of=Refused):
        return _run_document(session, reply.reply_to_run(session, run, body.text))


@router.declare("GET /runs/{run}/undo", undo.plan_undo)
def plan_undo(session: Caller, run: RunId) -> UndoingDocument:
    """What undoing it would do."""
    return documents.undoing(undo.plan_undo(session, run))


@router.declare("POST /runs/{run}/undo", undo.undo_run)
def undo_run(session: Caller, run: RunId) -> UndoingDocument:
    """Puts back the files that an agent changed, but for those that have changed again since.

    `partial` says that some were not put back. If none was, it answers 409 `not-undone`.
    """
    with hide_error_details(session, run, of=Refused):
        return documents.undoing(undo.undo_run(session, run).require_effect())


def _run_document(session: Session, run: Run) -> RunDocument:
    return documents.receipt(inspect.make_receipts(session, [run])[0])
