"""What a run printed, and the files that it left."""

from itertools import islice
from typing import Annotated

from fastapi import Path
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.responses import Response

from remit.api.paging import Paging, page, sliced
from remit.api.routing import Caller, Routes, RunId
from remit.api.shapes.common import Page
from remit.api.shapes.runs import Artifact, Entry
from remit.control import documents
from remit.control.documents import Document
from remit.control.queries import inspect
from remit.control.queries.paging import Listing, cursor_at
from remit.http.downloads import BYTES, download
from remit.model.limits import KIB

router = Routes("Transcripts and artifacts")

PAGE_BYTES = 256 * KIB
_FILE = {200: {"description": "The file", "content": {BYTES: {"schema": {"type": "string", "format": "binary"}}}}}


class _FileName(PathConvertor):
    regex = "(?s:.+)"  # a line break too


register_url_convertor("file", _FileName())


@router.offer("GET /runs/{run}/transcript", inspect.transcript, Page[Entry])
def read_transcript(session: Caller, run: RunId, window: Paging) -> Document:
    """Oldest first. A page ends with the entry that takes it to 256 KiB. While the run is live there is always a
    `next_cursor`, to ask with again."""
    found = inspect.receipt(session, run).run
    reader = inspect.transcript(session, found)
    reader.position = window.number or 0
    entries = list(islice(reader.read(PAGE_BYTES), window.limit))
    goes_on = found.status.is_live or (entries and reader.has_more)
    return page(Listing(entries, cursor_at(str(reader.position)) if goes_on else None), documents.entry)


@router.offer("GET /runs/{run}/artifacts", inspect.receipt, Page[Artifact])
def list_artifacts(session: Caller, run: RunId, window: Paging) -> Document:
    """By name."""
    outcome = inspect.receipt(session, run).run.outcome
    return page(sliced(outcome.artifacts if outcome else (), window, lambda each: each.name), vars)


@router.offer("GET /runs/{run}/artifacts/{name:file}", inspect.artifact, None, response_class=Response, responses=_FILE)
def download_artifact(
    session: Caller, run: RunId, name: Annotated[str, Path(description="As the receipt has it.")]
) -> Response:
    """It is checked against the hash on the receipt first. It always comes as an attachment, of no known type."""
    return download(*inspect.artifact(session, run, name))
