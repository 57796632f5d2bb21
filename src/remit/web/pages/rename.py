"""The page that renames a task."""

from starlette.responses import Response

from remit.control.queries import inspect
from remit.control.tasks.rename import rename_task
from remit.http.errors import to_http_status
from remit.model.errors import BadInput, Refused
from remit.web.page_request import PageRequest, redirect
from remit.web.routing import PageRouter

router = PageRouter()


@router.get("/tasks/{target}/rename")
def ask_for_name(request: PageRequest) -> Response:
    task = inspect.get_task_to_change(request.session, request.target, None)
    return request.render("rename.html", task=task, name=task.name, fault=None)


@router.post("/tasks/{target}/rename")
def rename(request: PageRequest) -> Response:
    task = inspect.get_task_to_change(request.session, request.target, request.revision)
    name = request.field("name").strip()
    try:
        rename_task(request.session, task.id, name, task.revision.number)
    except (BadInput, Refused) as error:
        return request.render("rename.html", to_http_status(error), task=task, name=name, fault=error.message)
    return redirect(f"/tasks/{task.id}", "renamed")
