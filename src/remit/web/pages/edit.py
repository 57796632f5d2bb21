"""The form for creating and editing a task, with its live preview."""

from typing import Any

from starlette.responses import Response

from remit.control.approval.review import diff_definitions
from remit.control.queries import inspect, paging
from remit.control.tasks import drafting, propose
from remit.http.errors import to_http_status
from remit.model.agents import EXAMPLE_MODEL
from remit.model.errors import BadInput, Refused, RemitError
from remit.model.task import Task
from remit.schedule import local_timezone
from remit.web.page_request import PageRequest, redirect
from remit.web.rendering import render_html
from remit.web.routing import PageRouter
from remit.web.task_form import FIELDS, fields_to_keys, keys_to_fields, locate_error

router = PageRouter()

_EXAMPLE = {"name": "disk", "kind": "shell", "shell": "df -h .", "schedule": "daily at 9:00"}


@router.get("/new")
def new(request: PageRequest) -> Response:
    return render_form(request, _blank_fields() | (_EXAMPLE if request.query("example") else {}), None)


@router.post("/new")
def create(request: PageRequest) -> Response:
    fields = submitted_fields(request)
    try:
        task = propose.add_task(request.session, fields["name"].strip(), fields_to_keys(fields))
    except (BadInput, Refused) as error:
        return render_form(request, fields, None, error)
    return redirect(f"/tasks/{task.id}", "created")


@router.post("/describe")
def describe(request: PageRequest) -> Response:
    """Have a model draft a task from a person's description of it."""
    from remit.chat.drafting import draft_from_description

    try:
        task = draft_from_description(request.session, request.field("wish"))
    except (BadInput, Refused) as error:
        return render_form(
            request, submitted_fields(request), None, status=to_http_status(error), errors={"wish": error.message}
        )
    return redirect(f"/tasks/{task.id}/review", "described")


@router.get("/tasks/{target}/edit")
def edit(request: PageRequest) -> Response:
    task = inspect.get_task_to_change(request.session, request.target, None)
    return render_form(
        request, keys_to_fields(drafting.strip_default_keys(request.session, task)) | {"name": task.name}, task
    )


@router.post("/tasks/{target}/edit")
def save(request: PageRequest) -> Response:
    """Store an edit as a new revision. If the task was changed meanwhile, show the form again with that change."""
    session, fields, seen_revision = request.session, submitted_fields(request), request.revision
    task_id = inspect.get_task(session, request.target).task.id
    try:
        applied = propose.revise_task(session, task_id, fields_to_keys(fields), seen_revision, is_edit=True)
    except (BadInput, Refused) as error:
        task = inspect.get_task(session, task_id).task
        if error.code != "stale-revision":
            return render_form(request, fields, task, error, revision=seen_revision)
        changes = diff_definitions(paging.get_revision(session, task_id, seen_revision).definition, task.definition)
        return render_form(request, fields, task, status=409, conflict=changes)
    if applied.keeps_grant:
        return redirect(f"/tasks/{task_id}")
    return redirect(f"/tasks/{task_id}", "stopped" if applied.stopped else applied.change)


@router.post("/preview", is_change=False)
def preview(request: PageRequest) -> Response:
    task = inspect.get_task(request.session, request.field("task")).task if request.field("task") else None
    return render_html("parts/timing.html", **_timing_context(request, submitted_fields(request), task))


def _blank_fields() -> dict[str, str]:
    return dict.fromkeys(FIELDS, "") | {"kind": "shell", "timezone": local_timezone()}


def submitted_fields(request: PageRequest) -> dict[str, str]:
    return {name: request.field(name) for name in FIELDS}


def _timing_context(request: PageRequest, fields: dict[str, str], task: Task | None) -> dict[str, Any]:
    try:
        return {
            "timing": drafting.preview_timing(
                request.session,
                fields_to_keys(fields),
                task.definition if task else None,
                task.name if task else fields["name"].strip(),
            )
        }
    except BadInput as error:
        return {"timing": None, "timing_fault": error.message}


def render_form(
    request: PageRequest, fields: dict[str, str], task: Task | None, error: RemitError | None = None, **context: Any
) -> Response:
    """Render the form, with any `error` beside its field. `task` is None for a new task."""
    if error:
        refusal = ("name", "A task has that name already.") if error.code == "name-taken" else ("", error.message)
        field, message = locate_error(error, fields) if isinstance(error, BadInput) else refusal
        context |= {"status": to_http_status(error), "errors": {field: message}}
    try:
        context["model"] = request.session.config.agent.model
    except BadInput:  # the preview says what is wrong with the config
        context["model"] = None
    defaults: dict[str, Any] = {"errors": {}, "conflict": None, "revision": task and task.revision.number}
    defaults["example_model"] = EXAMPLE_MODEL
    return request.render(
        "edit.html", fields=fields, task=task, **_timing_context(request, fields, task), **(defaults | context)
    )
