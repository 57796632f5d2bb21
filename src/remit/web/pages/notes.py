"""The pages that show a task's notes, and clear them."""

from starlette.responses import Response

from remit.control.queries import inspect
from remit.control.tasks import notes
from remit.http.downloads import OCTET_STREAM, attachment_headers
from remit.model.limits import KIB
from remit.web.page_request import PageRequest, redirect
from remit.web.routing import PageRouter

router = PageRouter()

_SHOWN_BYTES = 100 * KIB


@router.get("/tasks/{target}/notes")
def list_notes(request: PageRequest) -> Response:
    listing = notes.list_notes(request.session, request.target)
    return request.render("notes.html", task=listing.task, listing=listing)


@router.get("/tasks/{target}/note")
def show_note(request: PageRequest) -> Response:
    task = inspect.get_task(request.session, request.target).task
    note, content = notes.read_note(request.session, task.id, _get_note_name(request) or "")
    if request.query("download"):
        return Response(content, headers=attachment_headers(note.name.rpartition("/")[2]), media_type=OCTET_STREAM)
    text = content[:_SHOWN_BYTES].decode(errors="replace")
    return request.render("note.html", task=task, note=note, text=text, is_cut=len(content) > _SHOWN_BYTES)


@router.get("/tasks/{target}/notes/clear")
def confirm_clearing(request: PageRequest) -> Response:
    task = inspect.get_task(request.session, request.target).task
    return request.render("clear_notes.html", task=task, name=_get_note_name(request))


@router.post("/tasks/{target}/notes/clear")
def clear_notes(request: PageRequest) -> Response:
    task = notes.clear_notes(request.session, request.target, _get_note_name(request))
    return redirect(f"/tasks/{task.id}/notes", "notes-cleared")


def _get_note_name(request: PageRequest) -> str | None:
    """Return the name from the address. A form would change its line ends, and `query` would strip its blanks."""
    return request.http.query_params.get("name")
