"""One task, and what can be done with it."""

from collections.abc import Callable, Sequence

from starlette.responses import Response

from remit.control import dashboard, lifecycle
from remit.control.approval.repairs import remedies_for
from remit.control.approval.review import diff
from remit.control.queries import chains, inspect, paging
from remit.control.queries.why import why
from remit.control.runs import start_cancel
from remit.control.session import Session
from remit.control.tasks import drift, propose
from remit.control.webhooks import secrets
from remit.manifest.writer import to_yaml
from remit.model.ids import new_id
from remit.model.run import Run
from remit.model.task import State, Task
from remit.model.text.formats import dollars
from remit.model.wording import seconds_taken, span
from remit.web.charts import Bar, Chart, graph_of
from remit.web.page_request import PageRequest, go_to, whole_number
from remit.web.routing import PageRouter

site = PageRouter()

_CHARTED = 40


@site.get("/tasks/{target}")
def task(visit: PageRequest) -> Response:
    session = visit.session
    found = inspect.task(session, visit.target).task
    recent = inspect.runs(session, found.id, _CHARTED)
    ran = [each.run for each in reversed(recent) if each.run.started_at and each.run.outcome]
    is_chained = found.has_children or found.definition.after
    has_hook = found.definition.takes_events and found.state is not State.DELETED
    remedies = remedies_for(found, ran[-1]) if ran and ran[-1].status.is_failure else None
    return visit.render(
        "task.html",
        task=found,
        recent=recent,
        why=why(session, found.id),
        refused=ran[-1] if remedies and (remedies.can_repair or remedies.can_ignore) else None,
        remedies=remedies,
        hook=secrets.describe(session, found.id) if has_hook else None,
        drift=drift.of_task(session, found),
        missed=dashboard.slot_to_recover(session, found),
        is_reachable=dashboard.can_reach_workspace(found),
        graph=graph_of(chains.of_tasks(session, found.id)[0]) if is_chained else None,
        durations=_chart(ran, lambda run: seconds_taken(run) or 0, span),
        costs=_chart(ran, lambda run: (run.outcome and run.outcome.usage.cost) or 0, dollars),
        key=f"page:{new_id()}",
    )


@site.get("/tasks/{target}/history")
def history(visit: PageRequest) -> Response:
    session = visit.session
    found = inspect.task(session, visit.target).task
    return visit.render(
        "task_history.html",
        task=found,
        revisions=paging.revisions(session, visit.window(20, "revisions"), found.id),
        grants=paging.grants(session, visit.window(20, "grants"), found.id),
        changes=paging.audit(session, visit.window(50), found.id),
    )


@site.get("/tasks/{target}/revisions/{number}")
def revision(visit: PageRequest) -> Response:
    found, number = inspect.task(visit.session, visit.target).task, whole_number(visit.request.path_params["number"])
    shown = paging.revision(visit.session, found.id, number)
    before = paging.revision(visit.session, found.id, number - 1) if number > 1 else shown
    text, changes = to_yaml(shown.definition.to_json()), diff(before.definition, shown.definition)
    return visit.render("revision.html", task=found, revision=shown, text=text, changes=changes)


@site.post("/tasks/{target}/run")
def run_once(visit: PageRequest) -> Response:
    """The page's key makes a second click the same run."""
    seen, missed = inspect.task_to_change(visit.session, visit.target, visit.revision), bool(visit.field("missed"))
    fired, _ = start_cancel.fire(
        visit.session, seen.id, key=None if missed else visit.field("key") or None, missed=missed
    )
    return go_to(f"/runs/{fired.id}")


@site.post("/tasks/{target}/duplicate")
def duplicate(visit: PageRequest) -> Response:
    return go_to(f"/tasks/{propose.duplicate(visit.session, visit.target, None, visit.revision).id}", "created")


@site.get("/tasks/{target}/webhook")
def confirm_new_secret(visit: PageRequest) -> Response:
    return visit.render("webhook.html", task=secrets.describe(visit.session, visit.target).task, secret=None)


@site.post("/tasks/{target}/webhook")
def make_secret(visit: PageRequest) -> Response:
    hook = secrets.rotate(visit.session, visit.target)
    return visit.render("webhook.html", task=hook.task, secret=hook.secret)


def _offer_move(action: str, move: Callable[[Session, str, int | None], Task], done: str, *, asks: bool) -> None:
    path = f"/tasks/{{target}}/{action}"
    site.post(path)(lambda visit: go_to(f"/tasks/{move(visit.session, visit.target, visit.revision).id}", done))
    if asks:
        site.get(path)(
            lambda visit: visit.render(f"{action}.html", task=inspect.task_to_change(visit.session, visit.target, None))
        )


_offer_move("enable", lifecycle.enable, "enabled", asks=False)
_offer_move("pause", lifecycle.pause, "paused", asks=False)
_offer_move("resume", lifecycle.resume, "resumed", asks=False)
_offer_move("revoke", lifecycle.revoke, "revoked", asks=True)
_offer_move("delete", lifecycle.delete, "deleted", asks=True)


def _chart(ran: Sequence[Run], measure: Callable[[Run], float], spell: Callable[[float], str]) -> Chart | None:
    labels = [f"{run.due_at.astimezone():%Y-%m-%d %H:%M %Z}" for run in ran]
    bars = [Bar(measure(run), f"{label}, {run.status}", run.status) for run, label in zip(ran, labels, strict=True)]
    return Chart(bars, spell, labels[0], labels[-1]) if any(bar.value for bar in bars) else None
