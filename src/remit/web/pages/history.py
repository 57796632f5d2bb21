"""The pages that span all tasks: runs, workers, spend and the audit trail."""

from starlette.responses import Response

from remit.control import dashboard
from remit.control.queries import inspect, paging, workers
from remit.model.outcome import Status
from remit.web.charts import Bar, Chart
from remit.web.filters import dollars_and_cents
from remit.web.page_request import PageRequest
from remit.web.routing import PageRouter

router = PageRouter()

_DAYS, _DAYS_IN_TABLE = 30, 7


@router.get("/runs")
def runs(request: PageRequest) -> Response:
    task = inspect.get_task(request.session, request.query("task")).task if request.query("task") else None
    status = next((option for option in Status if option == request.query("status")), None)
    listing = paging.list_runs(request.session, request.window(50), task.id if task else None, status)
    return request.render("runs.html", listing=listing, task=task, status_wanted=status, statuses=list(Status))


@router.get("/workers")
def fleet(request: PageRequest) -> Response:
    return request.render("workers.html", fleet=workers.get_fleet(request.session))


@router.get("/spend")
def spend(request: PageRequest) -> Response:
    spending = dashboard.get_daily_spend(request.session, _DAYS)
    bars = [Bar(cost, f"{day:%b %d}") for day, cost in spending.days.items()]
    chart = Chart(bars, dollars_and_cents, bars[0].label, bars[-1].label) if spending.tasks else None
    return request.render("spend.html", spend=spending, chart=chart, days=list(spending.days)[-_DAYS_IN_TABLE:])


@router.get("/audit")
def audit(request: PageRequest) -> Response:
    return request.render("audit.html", changes=paging.list_changes(request.session, request.window(100)))
