"""The form for creating and editing a task, with its live preview."""

from typing import Any

from starlette.responses import Response

from remit.agents.choice import list_agent_names
from remit.control.approval.review import diff_definitions
from remit.control.queries import inspect, paging
from remit.control.session import Session
from remit.control.tasks import drafting, propose
from remit.http.errors import to_http_status
from remit.model.agents import EXAMPLE_MODEL
from remit.model.errors import BadInput, Refused, RemitError
from remit.model.github.filters import EVENTS
from remit.model.task import Task
from remit.schedule.zones import list_timezones, local_timezone, resolve_timezone
from remit.web.page_request import PageRequest, redirect
from remit.web.rendering import render_html
from remit.web.routing import PageRouter
from remit.web.task_fields import EVENTS_FIELD, FIELDS, PARAMETER_ROWS
from remit.web.task_form import fields_to_keys, keys_to_fields, locate_error
from remit.web.task_templates import load_templates

router = PageRouter()


@router.get("/new")
def new(request: PageRequest) -> Response:
    """Show the form for a new task, empty or filled in from the template that the query names."""
    fields = _blank_fields(request)
    if chosen := load_templates().get(request.query("template")):
        fields |= chosen.fields
        # The config's model is one that this installation can use.
        fields |= {"model": ""} if _list_choices(request.session)["model"] else {}
    return render_form(request, fields, None, chosen=chosen)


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
        zone = resolve_timezone(request.field("timezone")) if request.field("timezone") else None
        task = draft_from_description(request.session, request.field("wish"), zone)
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
        return render_conflict(request, fields, task, seen_revision)
    if applied.keeps_grant:
        return redirect(f"/tasks/{task_id}")
    return redirect(f"/tasks/{task_id}", "stopped" if applied.stopped else applied.change)


@router.post("/preview", is_change=False)
def preview(request: PageRequest) -> Response:
    task = inspect.get_task(request.session, request.field("task")).task if request.field("task") else None
    return render_html("parts/timing.html", **_timing_context(request, submitted_fields(request), task))


def _blank_fields(request: PageRequest) -> dict[str, str]:
    zone = request.zone.key if request.zone else local_timezone()
    return dict.fromkeys(FIELDS, "") | {"kind": "shell", "timezone": zone}


def submitted_fields(request: PageRequest) -> dict[str, str]:
    events = "\n".join(request.form.getlist(EVENTS_FIELD))
    return {name: request.field(name) for name in FIELDS} | {EVENTS_FIELD: events}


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


def render_conflict(request: PageRequest, fields: dict[str, str], task: Task, based_on: int) -> Response:
    """Render the form with fields that were typed over an earlier revision, and what has changed since that."""
    earlier = paging.get_revision(request.session, task.id, based_on)
    changes = diff_definitions(earlier.definition, task.definition)
    return render_form(request, fields, task, status=409, conflict=changes, based_on=based_on)


def _list_choices(session: Session) -> dict[str, Any]:
    """Return what the form's lists and hints offer."""
    choices = {"zones": list_timezones(), "events": EVENTS, "rows": PARAMETER_ROWS, "example_model": EXAMPLE_MODEL}
    try:
        config, channels = session.config, session.read_channels()
    except BadInput:  # the preview says what is wrong with the config
        return choices | {"model": None, "agents": list_agent_names({}), "channels": [], "default_channel": None}
    return choices | {
        "model": config.agent.model,
        "agents": list_agent_names(config.agents),
        "channels": [channel.name for channel in channels],
        "default_channel": channels.default and channels.default.name,
    }


def render_form(
    request: PageRequest, fields: dict[str, str], task: Task | None, error: RemitError | None = None, **context: Any
) -> Response:
    """Render the form, with any `error` beside its field. `task` is None for a new task."""
    if error:
        refusal = ("name", "A task has that name already.") if error.code == "name-taken" else ("", error.message)
        field, message = locate_error(error, fields) if isinstance(error, BadInput) else refusal
        context |= {"status": to_http_status(error), "errors": {field: message}}
    defaults: dict[str, Any] = {"errors": {}, "conflict": None, "revision": task and task.revision.number}
    defaults |= _list_choices(request.session) | {"templates": load_templates().values(), "chosen": None}
    return request.render(
        "edit.html", fields=fields, task=task, **_timing_context(request, fields, task), **(defaults | context)
    )
