"""The Run form, which starts a run by hand with values for its task's parameters."""

import hashlib

from starlette.responses import Response

from remit.control.queries import inspect
from remit.control.runs import run_actions
from remit.model.errors import BadInput
from remit.model.ids import new_id
from remit.model.task import Task
from remit.web import parameter_form
from remit.web.page_request import PageRequest, redirect
from remit.web.routing import PageRouter

router = PageRouter()


@router.get("/tasks/{target}/run")
def show_form(request: PageRequest) -> Response:
    return _render_form(request, inspect.get_task_to_change(request.session, request.target, None))


@router.post("/tasks/{target}/run")
def run_once(request: PageRequest) -> Response:
    """Start a run. The form carries an idempotency key, so that a second click leads to the same run."""
    task = inspect.get_task_to_change(request.session, request.target, request.revision)
    missed, values = bool(request.field("missed")), parameter_form.read_values(request.form)
    key = None if missed else request.field("key") or None
    if key and values:  # going back to the form and changing a value asks for another run
        key += f":{hashlib.sha256(repr(values).encode()).hexdigest()[:16]}"
    try:
        fired, _ = run_actions.start(request.session, task.id, key=key, missed=missed, parameters=values)
    except BadInput as error:
        if error.key not in task.definition.parameters:
            raise
        return _render_form(request, task, error)
    return redirect(f"/runs/{fired.id}")


def _render_form(request: PageRequest, task: Task, error: BadInput | None = None) -> Response:
    fields = parameter_form.build_fields(task.definition.parameters, request.form, error)
    return request.render(
        "start.html", 400 if error else 200, task=task, parameter_fields=fields, idempotency_key=f"page:{new_id()}"
    )
