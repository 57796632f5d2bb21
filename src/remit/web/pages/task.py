"""The pages of one task: its summary, history and revisions, and the buttons that act on it."""

from collections.abc import Callable, Sequence

from starlette.responses import Response

from remit.control import dashboard, lifecycle
from remit.control.approval.repairs import find_remedies
from remit.control.approval.review import diff_definitions
from remit.control.queries import chains, inspect, paging
from remit.control.queries.why import explain_task
from remit.control.session import Session
from remit.control.tasks import drift
from remit.control.webhooks import webhook_secrets
from remit.manifest.writer import to_yaml
from remit.model.ids import new_id
from remit.model.messages.wording import format_seconds, measure_run_seconds
from remit.model.run import Run
from remit.model.task import State, Task
from remit.model.text.formats import format_dollars
from remit.web.charts import Bar, Chart, lay_out_chain
from remit.web.page_request import PageRequest, parse_whole_number, redirect
from remit.web.routing import PageRouter
from remit.web.times import format_briefly

router = PageRouter()

_CHARTED_RUNS = 40


@router.get("/tasks/{target}")
def show_task(request: PageRequest) -> Response:
    session = request.session
    overview = inspect.get_task(session, request.target)
    task = overview.task
    if task.is_only_tried:
        return redirect(f"/runs?task={task.id}")
    recent = inspect.list_runs(session, task.id, _CHARTED_RUNS)
    executed = inspect.list_executed_runs(session, task, _CHARTED_RUNS)
    runs = (receipt.run for receipt in reversed(recent))
    finished = [run for run in runs if run.started_at and run.outcome and not run.is_trial]
    is_chained = task.has_children or task.definition.after
    has_hook = task.definition.takes_events and task.state is not State.DELETED
    remedies = find_remedies(task, finished[-1]) if finished and finished[-1].status.is_failure else None
    return request.render(
        "task.html",
        task=task,
        trouble=overview.trouble,
        recent=recent,
        why=explain_task(session, task.id),
        refused=finished[-1] if remedies and (remedies.can_repair or remedies.can_ignore) else None,
        remedies=remedies,
        hook=webhook_secrets.describe(session, task.id) if has_hook else None,
        drift=drift.find_drift(session, task),
        missed=dashboard.find_slot_to_recover(session, task),
        is_reachable=dashboard.can_reach_workspace(task),
        graph=lay_out_chain(chains.get_task_trees(session, task.id)[0], session.store.clock()) if is_chained else None,
        durations=_chart_runs(request, executed, lambda run: measure_run_seconds(run) or 0, format_seconds),
        costs=_chart_runs(
            request, executed, lambda run: (run.outcome and run.outcome.usage.known_cost) or 0, format_dollars
        ),
        idempotency_key=f"page:{new_id()}",
    )


@router.get("/tasks/{target}/history")
def history(request: PageRequest) -> Response:
    session = request.session
    task = inspect.get_task(session, request.target).task
    return request.render(
        "task_history.html",
        task=task,
        revisions=paging.list_revisions(session, request.window(20, "revisions"), task.id),
        grants=paging.list_grants(session, request.window(20, "grants"), task.id),
        changes=paging.list_changes(session, request.window(50), task.id),
    )


@router.get("/tasks/{target}/revisions/{number}")
def revision(request: PageRequest) -> Response:
    task = inspect.get_task(request.session, request.target).task
    number = parse_whole_number(request.http.path_params["number"])
    shown = paging.get_revision(request.session, task.id, number)
    before = paging.get_revision(request.session, task.id, number - 1) if number > 1 else shown
    text, changes = to_yaml(shown.definition.to_brief_json()), diff_definitions(before.definition, shown.definition)
    return request.render("revision.html", task=task, revision=shown, text=text, changes=changes)


@router.get("/tasks/{target}/webhook")
def confirm_new_secret(request: PageRequest) -> Response:
    hook = webhook_secrets.describe(request.session, request.target)
    return request.render("webhook.html", task=hook.task, hook=hook, is_repeat=False)


@router.post("/tasks/{target}/webhook")
def make_secret(request: PageRequest) -> Response:
    hook = webhook_secrets.rotate(request.session, request.target, replaces=request.field("replaces") or None)
    return request.render("webhook.html", task=hook.task, hook=hook, is_repeat=not hook.secret)


def _add_state_routes(
    action: str, change_state: Callable[[Session, str, int | None], Task], done: str, *, needs_confirmation: bool
) -> None:
    """Add the route that changes a task's state and, if it `needs_confirmation`, the page that asks first."""
    path = f"/tasks/{{target}}/{action}"

    @router.post(path)
    def change(request: PageRequest) -> Response:
        task = change_state(request.session, request.target, request.revision)
        return redirect(f"/tasks/{task.id}", done)

    def confirm(request: PageRequest) -> Response:
        task = inspect.get_task_to_change(request.session, request.target, None)
        return request.render(
            f"{action}.html", task=task, dependants=lifecycle.find_dependants(request.session, [task])
        )

    if needs_confirmation:
        router.get(path)(confirm)


_add_state_routes("enable", lifecycle.enable, "enabled", needs_confirmation=False)
_add_state_routes("pause", lifecycle.pause, "paused", needs_confirmation=False)
_add_state_routes("resume", lifecycle.resume, "resumed", needs_confirmation=False)
_add_state_routes("revoke", lifecycle.revoke, "revoked", needs_confirmation=True)
_add_state_routes("delete", lifecycle.delete, "deleted", needs_confirmation=True)


def _chart_runs(
    request: PageRequest, runs: Sequence[Run], measure: Callable[[Run], float], format_value: Callable[[float], str]
) -> Chart | None:
    """Chart one measure of each run, or return None if all are zero."""
    now = request.session.store.clock()
    labels = [format_briefly(run.due_at, request.zone, now) for run in runs]
    bars = [
        Bar(measure(run), f"{label}, {run.status}", run.status, f"/runs/{run.id}")
        for run, label in zip(runs, labels, strict=True)
    ]
    return Chart(bars, format_value, labels[0], labels[-1]) if any(bar.value for bar in bars) else None
