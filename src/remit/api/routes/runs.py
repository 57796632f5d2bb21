"""Starting runs, looking at them, and dealing with them."""

from typing import Annotated

from fastapi import Header
from starlette.responses import Response

from remit.api import idempotency
from remit.api.paging import Paging, page
from remit.api.parsing import Body
from remit.api.routing import Caller, OfTask, Routes, RunId, TaskName, reply
from remit.api.shapes import runs as shapes
from remit.api.shapes.brief import ChangedRun
from remit.api.shapes.common import Page
from remit.control import documents
from remit.control.disclosure import without_details
from remit.control.documents import Document
from remit.control.queries import chains, inspect, paging
from remit.control.runs import decide, start_cancel, undo
from remit.control.session import Session
from remit.model.errors import Refused
from remit.model.outcome import Status
from remit.model.run import Run

router = Routes("Runs")

_REPEATED = {200: {"model": ChangedRun, "description": "The run that this key started before"}}


class Start(Body):
    missed: bool = False
    """Run its latest missed slot. That can be done once, so it takes no key."""


class Answer(Body):
    text: str


@router.offer("POST /tasks/{task}/runs", start_cancel.fire, shapes.Run, 201, repeat="own", responses=_REPEATED)
def start_run(
    session: Caller,
    task: TaskName,
    body: Start,
    key: Annotated[
        str | None, Header(alias=idempotency.HEADER, description="The run's own key, kept for at least 7 days.")
    ] = None,
) -> Response:
    """Queues it for a worker and answers at once. A run that a guard turns away is `skipped`, with the reason."""
    with without_details(session, task, of=Refused):
        run, is_new = start_cancel.fire(session, task, key=key, missed=body.missed)
    return reply(_document(session, run), 201 if is_new else 200)


@router.offer("GET /runs", paging.runs, Page[shapes.Run])
def list_runs(session: Caller, window: Paging, task: OfTask = None, status: Status | None = None) -> Document:
    return page(paging.runs(session, window, task, status), documents.receipt)


@router.offer("GET /runs/{run}", inspect.receipt, shapes.Run)
def get_run(session: Caller, run: RunId) -> Document:
    return documents.receipt(inspect.receipt(session, run))


@router.offer("GET /runs/{run}/receipt", inspect.receipt, shapes.Run)
def get_receipt(session: Caller, run: RunId) -> Document:
    """The same document as the run. Until `finished_at` is set, it is the story so far."""
    return get_run(session, run)


@router.offer("GET /runs/{run}/tree", chains.of_runs, shapes.RunTree)
def get_run_tree(session: Caller, run: RunId) -> Document:
    """From the run that began its chain."""
    return documents.run_tree(chains.of_runs(session, run))


@router.offer("POST /runs/{run}/cancel", start_cancel.cancel, shapes.Run)
def cancel_run(session: Caller, run: RunId) -> Document:
    """One that has started stays live until its worker has ended its processes."""
    return _document(session, start_cancel.cancel(session, run))


@router.offer("POST /runs/{run}/allow", decide.allow, shapes.Run)
def allow_run(session: Caller, run: RunId) -> Document:
    """For a run that waits for approval."""
    return _document(session, decide.allow(session, run))


@router.offer("POST /runs/{run}/reject", decide.reject, shapes.Run)
def reject_run(session: Caller, run: RunId) -> Document:
    """For a run that waits for approval. It is skipped."""
    return _document(session, decide.reject(session, run))


@router.offer("POST /runs/{run}/answer", decide.answer, shapes.Run)
def answer_run(session: Caller, run: RunId, body: Answer) -> Document:
    """For an agent that has asked a question."""
    return _document(session, decide.answer(session, run, body.text))


@router.offer("GET /runs/{run}/undo", undo.plan, shapes.Undoing)
def plan_undo(session: Caller, run: RunId) -> Document:
    """What undoing it would do."""
    return documents.undoing(undo.plan(session, run))


@router.offer("POST /runs/{run}/undo", undo.undo, shapes.Undoing)
def undo_run(session: Caller, run: RunId) -> Document:
    """Puts back the files that an agent changed, but for those that have changed again since.

    `partial` says that some were not put back. If none was, it answers 409 `not-undone`.
    """
    with without_details(session, run, of=Refused):
        return documents.undoing(undo.undo(session, run).require_effect())


def _document(session: Session, run: Run) -> Document:
    return documents.receipt(inspect.receipts(session, [run])[0])
