"""The page that asks for a name, and copies a task under it."""

from starlette.responses import Response

from remit.control.queries import inspect
from remit.control.session import expect_revision
from remit.control.tasks import propose
from remit.http.errors import to_http_status
from remit.model.errors import BadInput, Refused
from remit.web.page_request import PageRequest, redirect
from remit.web.routing import PageRouter

router = PageRouter()


@router.get("/tasks/{target}/duplicate")
def ask_for_name(request: PageRequest) -> Response:
    task = inspect.get_task(request.session, request.target).task
    name = propose.suggest_copy_name(request.session, task)
    return request.render("duplicate.html", task=task, name=name, fault=None)


@router.post("/tasks/{target}/duplicate")
def duplicate(request: PageRequest) -> Response:
    task, name = inspect.get_task(request.session, request.target).task, request.field("name").strip()
    expect_revision(task, request.revision)
    try:
        copy = propose.duplicate_task(request.session, task.id, name or None, request.revision)
    except (BadInput, Refused) as error:
        return request.render("duplicate.html", to_http_status(error), task=task, name=name, fault=error.message)
    return redirect(f"/tasks/{copy.id}", "created")
