"""Creating and editing a task."""

from typing import Any

from starlette.responses import Response

from remit.control.approval.review import diff
from remit.control.queries import inspect, paging
from remit.control.tasks import drafting, propose
from remit.http.errors import to_http_status
from remit.model.agents import EXAMPLE_MODEL
from remit.model.errors import BadInput, Refused, RemitError
from remit.model.task import Task
from remit.schedule import local_timezone
from remit.web.page_request import PageRequest, go_to
from remit.web.rendering import html
from remit.web.routing import PageRouter
from remit.web.task_form import FIELDS, field_at_fault, fields_of, keys_of

site = PageRouter()

_EXAMPLE = {"name": "disk", "kind": "shell", "shell": "df -h .", "schedule": "daily at 9:00"}


@site.get("/new")
def new(visit: PageRequest) -> Response:
    return _form(visit, _blank() | (_EXAMPLE if visit.query("example") else {}), None)


@site.post("/new")
def create(visit: PageRequest) -> Response:
    fields = _typed(visit)
    try:
        task = propose.add(visit.session, fields["name"].strip(), keys_of(fields))
    except (BadInput, Refused) as error:
        return _form(visit, fields, None, error)
    return go_to(f"/tasks/{task.id}", "created")


@site.post("/describe")
def describe(visit: PageRequest) -> Response:
    from remit.chat.drafting import draft_from_description

    try:
        task = draft_from_description(visit.session, visit.field("wish"))
    except (BadInput, Refused) as error:
        return _form(visit, _typed(visit), None, status=to_http_status(error), errors={"wish": error.message})
    return go_to(f"/tasks/{task.id}/review", "described")


@site.get("/tasks/{target}/edit")
def edit(visit: PageRequest) -> Response:
    task = inspect.task_to_change(visit.session, visit.target, None)
    return _form(visit, fields_of(drafting.fewest_keys(visit.session, task)) | {"name": task.name}, task)


@site.post("/tasks/{target}/edit")
def save(visit: PageRequest) -> Response:
    session, fields, seen = visit.session, _typed(visit), visit.revision
    task_id = inspect.task(session, visit.target).task.id
    try:
        applied = propose.revise(session, task_id, keys_of(fields), seen)
    except (BadInput, Refused) as error:
        task = inspect.task(session, task_id).task
        if error.code != "stale-revision":
            return _form(visit, fields, task, error, revision=seen)
        changes = diff(paging.revision(session, task_id, seen).definition, task.definition)
        return _form(visit, fields, task, status=409, conflict=changes)
    if applied.keeps_grant:
        return go_to(f"/tasks/{task_id}")
    return go_to(f"/tasks/{task_id}", "stopped" if applied.stopped else applied.change)


@site.post("/preview", changes=False)
def preview(visit: PageRequest) -> Response:
    task = inspect.task(visit.session, visit.field("task")).task if visit.field("task") else None
    return html("parts/timing.html", **_timing(visit, _typed(visit), task))


def _blank() -> dict[str, str]:
    return dict.fromkeys(FIELDS, "") | {"kind": "shell", "timezone": local_timezone()}


def _typed(visit: PageRequest) -> dict[str, str]:
    return {name: visit.field(name) for name in FIELDS}


def _timing(visit: PageRequest, fields: dict[str, str], task: Task | None) -> dict[str, Any]:
    try:
        return {"timing": drafting.timing(visit.session, keys_of(fields), task.definition if task else None)}
    except BadInput as error:
        return {"timing": None, "timing_fault": error.message}


def _form(
    visit: PageRequest, fields: dict[str, str], task: Task | None, error: RemitError | None = None, **more: Any
) -> Response:
    if error:
        at_name = ("name", "A task has that name already.") if error.code == "name-taken" else ("", error.message)
        place, message = field_at_fault(error, fields) if isinstance(error, BadInput) else at_name
        more |= {"status": to_http_status(error), "errors": {place: message}}
    try:
        more["model"] = visit.session.config.agent.model
    except BadInput:  # the preview says what is wrong with the config
        more["model"] = None
    usual: dict[str, Any] = {"errors": {}, "conflict": None, "revision": task and task.revision.number}
    usual["example_model"] = EXAMPLE_MODEL
    return visit.render("edit.html", fields=fields, task=task, **_timing(visit, fields, task), **(usual | more))
