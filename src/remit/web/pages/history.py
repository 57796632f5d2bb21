"""The pages that span all tasks: runs, workers, spend and the audit trail."""

from starlette.responses import Response

from remit.control import dashboard
from remit.control.queries import inspect, paging, workers
from remit.http.errors import to_http_status
from remit.model.errors import BadInput, NotFound
from remit.model.outcome import Status
from remit.web.charts import Bar, Chart
from remit.web.filters import dollars_and_cents
from remit.web.page_request import PageRequest
from remit.web.routing import PageRouter

router = PageRouter()

_DAYS, _DAYS_IN_TABLE = 30, 7
_SUGGESTED_NAMES = 500


@router.get("/runs")
def runs(request: PageRequest) -> Response:
    session, status = request.session, next((option for option in Status if option == request.query("status")), None)
    task, listing, fault = None, None, None
    try:
        task = inspect.get_task(session, request.query("task")).task if request.query("task") else None
        is_failed, since, until = status is Status.FAILED, request.query("since"), request.query("until")
        wanted = paging.parse_run_filter(
            session, None if is_failed else status, since, until, failed=is_failed, zone=request.zone
        )
        listing = paging.list_runs(session, request.window(50), task.id if task else None, wanted)
    except (BadInput, NotFound) as error:
        fault = error
    return request.render(
        "runs.html",
        to_http_status(fault) if fault else 200,
        listing=listing,
        fault=fault and fault.message,
        task=task,
        task_names=paging.list_task_names(session, _SUGGESTED_NAMES),
        status_wanted=status,
        statuses=list(Status),
    )


@router.get("/workers")
def fleet(request: PageRequest) -> Response:
    return request.render("workers.html", fleet=workers.get_fleet(request.session))


@router.get("/spend")
def spend(request: PageRequest) -> Response:
    spending = dashboard.get_daily_spend(request.session, _DAYS, request.zone)
    bars = [Bar(cost, f"{day.day} {day:%b}") for day, cost in spending.days.items()]
    chart = Chart(bars, dollars_and_cents, bars[0].label, bars[-1].label) if any(spending.days.values()) else None
    return request.render("spend.html", spend=spending, chart=chart, days=list(spending.days)[-_DAYS_IN_TABLE:])


@router.get("/audit")
def audit(request: PageRequest) -> Response:
    return request.render("audit.html", changes=paging.list_changes(request.session, request.window(100)))
