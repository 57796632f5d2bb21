"""Routes for a run's transcript and artifacts, and a task's notes."""

from itertools import islice
from typing import Annotated

from fastapi import Path, Query
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.responses import Response

from remit.api.paging import PageDocument, Paging, page_document, slice_page
from remit.api.routes.tasks import task_document
from remit.api.routing import Caller, Routes, RunId, TaskName
from remit.control import documents
from remit.control.documents.notes import NoteDocument
from remit.control.documents.runs import ArtifactDocument, EntryDocument
from remit.control.documents.tasks import TaskDocument
from remit.control.queries import inspect
from remit.control.queries.paging import CursorPage, encode_cursor
from remit.control.tasks import notes
from remit.http.downloads import OCTET_STREAM, attachment_headers, download_response
from remit.model.limits import KIB

router = Routes("Transcripts, artifacts and notes")

PAGE_BYTES = 256 * KIB
_FILE_RESPONSE = {
    200: {"description": "The file", "content": {OCTET_STREAM: {"schema": {"type": "string", "format": "binary"}}}}
}


class _FileNameConvertor(PathConvertor):
    """Matches the rest of a path as Starlette's `path` does, even if it holds a line break."""

    regex = "(?s:.+)"


register_url_convertor("file", _FileNameConvertor())


@router.declare("GET /runs/{run}/transcript", inspect.open_transcript)
def read_transcript(session: Caller, run: RunId, window: Paging) -> PageDocument[EntryDocument]:
    """Oldest first. A page ends with the entry that takes it to 256 KiB. While the run is live there is always a
    `next_cursor`, to ask with again."""
    stored_run = inspect.get_receipt(session, run).run
    reader = inspect.open_transcript(session, stored_run)
    reader.position = window.number or 0
    entries = list(islice(reader.read(PAGE_BYTES), window.limit))
    has_more = stored_run.status.is_live or (entries and reader.has_more)
    return page_document(
        CursorPage(entries, encode_cursor(str(reader.position)) if has_more else None), documents.transcript_entry
    )


@router.declare("GET /runs/{run}/artifacts", inspect.get_receipt)
def list_artifacts(session: Caller, run: RunId, window: Paging) -> PageDocument[ArtifactDocument]:
    """By name."""
    outcome = inspect.get_receipt(session, run).run.outcome
    artifacts = outcome.artifacts if outcome else ()
    return page_document(slice_page(artifacts, window, lambda artifact: artifact.name), documents.artifact)


@router.declare(
    "GET /runs/{run}/artifacts/{name:file}", inspect.get_artifact, response_class=Response, responses=_FILE_RESPONSE
)
def download_artifact(
    session: Caller, run: RunId, name: Annotated[str, Path(description="As the receipt has it.")]
) -> Response:
    """It is checked against the hash on the receipt first. It always comes as an attachment, of no known type."""
    return download_response(*inspect.get_artifact(session, run, name))


@router.declare("GET /tasks/{task}/notes", notes.list_notes)
def list_notes(session: Caller, task: TaskName, window: Paging) -> PageDocument[NoteDocument]:
    """The files that it keeps between runs, by name. Of notes that are far past their limit, 2,000 are given."""
    return page_document(
        slice_page(notes.list_notes(session, task).notes, window, lambda note: note.name), documents.note
    )


@router.declare(
    "GET /tasks/{task}/notes/{name:file}", notes.read_note, response_class=Response, responses=_FILE_RESPONSE
)
def download_note(
    session: Caller, task: TaskName, name: Annotated[str, Path(description="As the list has it.")]
) -> Response:
    """It always comes as an attachment, of no known type, with secrets hidden. A link is not followed."""
    note, content = notes.read_note(session, task, name)
    return Response(content, headers=attachment_headers(note.name.rpartition("/")[2]), media_type=OCTET_STREAM)


@router.declare("DELETE /tasks/{task}/notes", notes.clear_notes)
def clear_notes(
    session: Caller, task: TaskName, name: Annotated[str | None, Query(description="Only this file or folder.")] = None
) -> TaskDocument:
    """It is final. It is refused while one of the task's runs is going."""
    return task_document(session, notes.clear_notes(session, task, name))
