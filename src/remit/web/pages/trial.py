"""The pages that try what is in the editor's form once, and that lead from a trial back to the form."""

from dataclasses import replace

from starlette.responses import Response

from remit.control.approval.one_run import expect_basis
from remit.control.queries import inspect, paging
from remit.control.runs import trials
from remit.control.runs.trials import TrialOffer
from remit.control.tasks import drafting
from remit.http.errors import to_http_status
from remit.model.errors import BadInput, Refused, RemitError
from remit.model.messages.wording import WHAT_A_TRIAL_DOES
from remit.web import parameter_form
from remit.web.page_request import PageRequest, redirect
from remit.web.pages.edit import render_conflict, render_form, submitted_fields
from remit.web.routing import PageRouter
from remit.web.task_form import fields_to_keys, keys_to_fields

router = PageRouter()


@router.post("/try")
def try_form(request: PageRequest) -> Response:
    """Show the trial of the editor's fields. With `do`, start the trial that was shown, or go back to the editor."""
    session, fields = request.session, submitted_fields(request)
    task = inspect.get_task_to_change(session, request.field("task"), None) if request.field("task") else None
    revision = request.revision if task else None
    if request.field("do") == "edit":
        return render_form(request, fields, task, revision=revision)
    if task and revision != task.revision.number:
        return render_conflict(request, fields, task, request.revision)
    try:
        trial = trials.offer_from_keys(session, task.name if task else fields["name"].strip(), fields_to_keys(fields))
        if not (task or trial.is_new):
            raise Refused(f"There is already a task named {trial.task.name}.", code="name-taken")
    except (BadInput, Refused) as error:
        return render_form(request, fields, task, error, revision=revision)
    if request.field("do") != "start":
        return _render_review(request, trial, fields)
    try:
        expect_basis(trial.task, trial.fingerprint, request.field("basis"))
        return redirect(f"/runs/{trials.start_trial(session, trial, parameter_form.read_values(request.form)).id}")
    except (BadInput, Refused) as error:
        return _render_review(request, trial, fields, error)


@router.get("/runs/{target}/edit")
def edit_tried(request: PageRequest) -> Response:
    """Open the editor with the definition that a run had, which for a trial is stored nowhere else."""
    session = request.session
    run = inspect.get_receipt(session, request.target).run
    stored = inspect.get_task(session, run.task_id).task
    tried = replace(stored, revision=paging.get_revision(session, run.task_id, run.revision))
    task = None if stored.is_only_tried else inspect.get_task_to_change(session, stored.id, None)
    keys = drafting.strip_default_keys(session, tried)
    # A name alone stands for a skill that the stored task has.
    kept = task.definition.skills if task else ()
    for entry, skill in zip(keys.get("skills", ()), tried.definition.skills, strict=True):
        entry.update({} if skill in kept else skill.to_json())
    fields = keys_to_fields(keys) | {"name": stored.name}
    if not task:
        return render_form(request, fields, None)
    # If the task has changed since the run, saving must show that change first.
    then = task.revision
    while then.number > 1 and then.created_at > run.created_at:
        then = paging.get_revision(session, task.id, then.number - 1)
    return render_form(request, fields, task, revision=then.number)


def _render_review(
    request: PageRequest, trial: TrialOffer, fields: dict[str, str], error: RemitError | None = None
) -> Response:
    declared = trial.task.definition.parameters
    return request.render(
        "trial.html",
        to_http_status(error) if error else 200,
        trial=trial,
        review=trials.review_trial(request.session, trial).review,
        kept=fields | {name: request.field(name) for name in ("task", "revision")},
        parameter_fields=parameter_form.build_fields(declared, request.form, error),
        notice=error.message if error and error.key not in declared else None,
        what_it_does=WHAT_A_TRIAL_DOES,
    )
